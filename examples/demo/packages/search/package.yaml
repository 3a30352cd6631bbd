checks:
  - name: error-ratio
    when: after
    prometheus: {query: 'max(search_error_ratio{version="${{ version }}"})'}
    expression: value < 0.01
    message: Look at the search's logs before you try again.
