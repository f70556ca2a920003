# Sourced by .ci/run. Installs SeaweedFS, the S3 server that the shared cache is tested against, and
# puts its `weed` on PATH. Without micromamba, the tests that need it are skipped.
SEAWEEDFS="${XDG_CACHE_HOME:-$HOME/.cache}/shaderbuild-ci/seaweedfs"
if [ ! -x "$SEAWEEDFS/bin/weed" ] && command -v micromamba >/dev/null; then
  micromamba create -y -q -p "$SEAWEEDFS" -c conda-forge seaweedfs
fi
export PATH="$PATH:$SEAWEEDFS/bin"
