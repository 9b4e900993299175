# A tag such as v1.2.3 publishes. A run by hand does everything else, and publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - name: The tag names the version in deno.json
        if: github.event_name == 'push'
        run: |
          version=v$(jq -r .version deno.json)
          [[ $GITHUB_REF_NAME == "$version" ]] || { echo "The tag is $GITHUB_REF_NAME, but deno.json says $version"; exit 1; }
      - run: scripts/test

  executable:
    strategy:
      matrix:
        include:
          - { target: linux-x64, runner: ubuntu-24.04 }
          - { target: linux-arm64, runner: ubuntu-24.04-arm }
          - { target: macos-x64, runner: macos-15-intel }
          - { target: macos-arm64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    env:
      TARGET: ${{ matrix.target }}
      TEST_EXECUTABLE: ${{ github.workspace }}/dist/keywake-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - name: Compile on the pinned Deno
        run: scripts/compile --target "$TARGET" --output "$TEST_EXECUTABLE"
      - name: It answers as the bundle does
        run: |
          for argument in --version --help crds; do
            "$TEST_EXECUTABLE" "$argument" >dist/actual
            scripts/keywake "$argument" | diff - dist/actual
          done
          ln -s "$TEST_EXECUTABLE" dist/kubectl-keywake
          dist/kubectl-keywake --help | grep 'Usage: kubectl keywake'
      # Kubernetes publishes no API server for macOS.
      - name: It passes the tests on a real API server
        if: runner.os == 'Linux'
        run: |
          # That file builds executables of its own.
          find tests/integration -name '*_test.ts' ! -name executable_test.ts -exec scripts/test {} +
      - uses: actions/upload-artifact@v4
        with:
          name: keywake-${{ matrix.target }}
          path: dist/keywake-${{ matrix.target }}
          if-no-files-found: error

  image:
    needs: executable
    strategy:
      matrix:
        include:
          - { target: linux-x64, arch: amd64, runner: ubuntu-24.04 }
          - { target: linux-arm64, arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    env:
      TARGET: ${{ matrix.target }}
      E2E_IMAGE: localhost/keywake:${{ matrix.arch }}
      E2E_KUBECONFIG: ${{ github.workspace }}/dist/kubeconfig
      E2E_LOAD_IMAGE: kind load image-archive --name e2e
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/download-artifact@v5
        with:
          name: keywake-${{ matrix.target }}
          path: dist
      - name: The image builds from source, as the docs say
        run: |
          docker build --file Containerfile --tag from-source .
          docker run --rm --read-only --cap-drop ALL from-source --version
          # OpenShift assigns a UID that the image does not know.
          docker run --rm --read-only --cap-drop ALL --user 1000700000:0 from-source --version
      - name: Put the tested executable on distroless
        run: |
          docker build --file Containerfile --tag "$E2E_IMAGE" --build-arg "EXECUTABLE=dist/keywake-$TARGET" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
          docker save --output "dist/image-$TARGET.tar" "$E2E_IMAGE"
      - uses: helm/kind-action@v1
        with: { cluster_name: e2e }
      - name: The image passes the end-to-end tests on kind
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends buildah busybox-static curl
          kind get kubeconfig --name e2e >"$E2E_KUBECONFIG"
          kind load image-archive --name e2e "dist/image-$TARGET.tar"
          scripts/test tests/e2e/chart_*_test.ts tests/e2e/admission_test.ts
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.target }}
          path: dist/image-${{ matrix.target }}.tar
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: [check, executable, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Gather the files
        run: |
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          scripts/package --krew "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "ghcr.io/${GITHUB_REPOSITORY,,}" \
            dist/release dist/keywake-*
      - name: Push the images that were tested
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          image=$IMAGE:${GITHUB_REF_NAME#v}
          for archive in dist/image-*.tar; do docker load --input "$archive"; done
          for arch in amd64 arm64; do
            docker tag "localhost/keywake:$arch" "$image-$arch"
            docker push "$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Push the chart
        run: |
          .tools/bin/helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          .tools/bin/helm push dist/release/keywake-*.tgz "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: Publish the executables and their checksums
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/release/*
