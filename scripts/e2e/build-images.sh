#!/usr/bin/env bash
# Usage: build-images.sh CACHE_DIRECTORY
# Builds localhost/rungs:e2e and localhost/busybox:e2e without an image registry, as archives in CACHE_DIRECTORY/images.
# Base images and layers stay in CACHE_DIRECTORY, so a second run rebuilds only what the source changed.
set -euo pipefail

mkdir -p "$1/images"
cache=$(realpath "$1")
script_directory=$(dirname "$(realpath "$0")")
temp_directory=$(mktemp -d)
trap 'rm -rf --one-file-system "$temp_directory"' EXIT

run_buildah() { buildah --root "$cache/storage" --runroot "$cache/run" "$@"; }
has_image() { run_buildah inspect --type image "$1" >/dev/null 2>&1; }
build_image() { run_buildah build --layers --pull-never --isolation chroot --format docker "$@"; }

create_image_from_directory() {
  local container
  container=$(run_buildah from scratch)
  run_buildah add --quiet "$container" "$2" /
  run_buildah config "${@:3}" "$container"
  run_buildah commit --quiet --rm --format docker "$container" "$1"
}

export_image() {
  local file=$cache/images/$1.tar
  rm -f "$file"
  run_buildah push --quiet "localhost/$1:e2e" "docker-archive:$file:localhost/$1:e2e"
}

if ! has_image localhost/rungs-e2e/debian; then
  echo 'Making a Debian base image' >&2
  unshare --mount debootstrap --variant minbase bookworm "$temp_directory/debian" >"$cache/debootstrap.log"
  rm -rf "$temp_directory"/debian/var/cache/apt/archives/*.deb "$temp_directory"/debian/var/lib/apt/lists/* "$temp_directory"/debian/usr/share/{doc,locale,man}/*
  create_image_from_directory localhost/rungs-e2e/debian "$temp_directory/debian" --cmd bash
fi

mkdir "$temp_directory/bases"
cp "$(command -v micromamba)" "$temp_directory/bases/micromamba"
cp "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$temp_directory/bases/trusted.pem"
for base in conda node; do
  build_image --file "$script_directory/bases.Dockerfile" --target $base --tag localhost/rungs-e2e/$base "$temp_directory/bases"
done

if ! has_image localhost/busybox:e2e; then
  mkdir -p "$temp_directory"/busybox/{bin,tmp}
  cp /bin/busybox "$temp_directory/busybox/bin/"
  for applet in $(/bin/busybox --list | grep -vx busybox); do ln -s busybox "$temp_directory/busybox/bin/$applet"; done
  create_image_from_directory localhost/busybox:e2e "$temp_directory/busybox" --env PATH=/bin --cmd 'sleep inf'
fi
export_image busybox

build_image --build-arg NODE_IMAGE=localhost/rungs-e2e/node --build-arg CONDA_IMAGE=localhost/rungs-e2e/conda \
  --tag localhost/rungs:e2e "$script_directory/../.."
export_image rungs
