version: "2.4"
onFailure: rollback
