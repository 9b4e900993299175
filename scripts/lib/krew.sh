# shellcheck shell=bash
# What krew, kubectl's plugin manager, needs of a release.

# package_for_krew PROJECT BUILD EXECUTABLE...: writes the archives to BUILD/release, and prints the manifest.
package_for_krew() {
  local project=$1 build=$2 version executable target os arch archive sum
  shift 2
  version=v$(sed -n 's/^  "version": "\(.*\)",$/\1/p' "$ROOT/deno.json")
  cat <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: keywake
spec:
  version: $version
  homepage: $project
  shortDescription: Audit Secrets, and follow their changes to pods
  description: |
    Finds Secrets that were copied by hand, pods that hold an old value and
    certificates that expire soon, with nothing installed in the cluster.
    Beside the keywake operator it traces, waits for and steers rotations.
  platforms:
END
  mkdir "$build/plugin"
  cp "$ROOT/LICENSE" "$build/plugin/"
  for executable; do
    target=${executable##*keywake-}
    [[ $target =~ ^(linux|macos)-(x64|arm64)$ ]] ||
      die "cannot tell the platform of \"$executable\"; name it like keywake-linux-x64"
    os=${BASH_REMATCH[1]/macos/darwin} arch=${BASH_REMATCH[2]/x64/amd64} archive=kubectl-keywake-$target.tar.gz
    install -m 755 "$executable" "$build/plugin/kubectl-keywake"
    tar -czf "$build/release/$archive" -C "$build/plugin" kubectl-keywake LICENSE
    sum=$(sha256 <"$build/release/$archive")
    cat <<END
    - selector:
        matchLabels: { os: $os, arch: $arch }
      uri: $project/releases/download/$version/$archive
      sha256: "${sum%% *}"
      bin: kubectl-keywake
END
  done
}
