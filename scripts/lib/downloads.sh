# shellcheck shell=bash
# The makers' own releases: one download_MAKER PROGRAM VERSION per maker in the table of scripts/setup.
# Each runs in an empty folder and leaves the program there, checked against the maker's published checksum.

case $(uname -s) in Darwin) OS=darwin ;; *) OS=linux ;; esac
case $(uname -m) in arm64 | aarch64) ARCH=arm64 ;; x86_64) ARCH=amd64 ;; *) ARCH=$(uname -m) ;; esac

download_deno() {
  local cpu=x86_64 system=unknown-linux-gnu
  [[ $ARCH == arm64 ]] && cpu=aarch64
  [[ $OS == darwin ]] && system=apple-darwin
  local url=https://github.com/denoland/deno/releases/download/v$2/deno-$cpu-$system.zip
  fetch_verified "$url" "$url.sha256sum" && unzip -q "${url##*/}" && rm "${url##*/}"
}

download_kubernetes() {
  local url=https://dl.k8s.io/release/v$2/bin/$OS/$ARCH/$1
  fetch_verified "$url" "$url.sha256" && chmod +x "$1"
}

download_etcd() {
  local release=https://github.com/etcd-io/etcd/releases/download/v$2 name=etcd-v$2-$OS-$ARCH
  if [[ $OS == darwin ]]; then
    fetch_verified "$release/$name.zip" "$release/SHA256SUMS" && unzip -q "$name.zip"
  else
    fetch_verified "$release/$name.tar.gz" "$release/SHA256SUMS" && tar -xzf "$name.tar.gz"
  fi && mv "$name/$1" . && rm -r "$name"*
}

download_helm() {
  local url=https://get.helm.sh/helm-v$2-$OS-$ARCH.tar.gz
  fetch_verified "$url" "$url.sha256sum" && tar -xzf "${url##*/}" --strip-components 1 "$OS-$ARCH/helm" && rm "${url##*/}"
}

download_restic() {
  local release=https://github.com/restic/restic/releases/download/v$2 name=restic_$2_${OS}_$ARCH
  fetch_verified "$release/$name.bz2" "$release/SHA256SUMS" && bunzip2 "$name.bz2" && mv "$name" "$1" && chmod +x "$1"
}

# fetch_verified URL CHECKSUM_URL. The checksum file holds a bare digest, or lines of "digest name".
fetch_verified() {
  have curl || { echo "curl is not on PATH"; return 1; }
  local file=${1##*/} expected actual
  expected=$(fetch "$2" | awk -v file="$file" '{ sub(/^.*[*\/]/, "", $2) } $2 == "" || $2 == file { print $1; exit }')
  [[ $expected =~ ^[0-9a-f]{64}$ ]] || { echo "no checksum for $file at $2"; return 1; }
  fetch "$1" >"$file" || return 1
  actual=$(sha256 <"$file")
  [[ ${actual%% *} == "$expected" ]] || { echo "$1 has SHA-256 ${actual%% *}, but $2 says $expected"; return 1; }
}

fetch() { curl --fail --silent --show-error --location --connect-timeout 15 "$1"; }
