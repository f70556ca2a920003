# Sourced by .ci/run. Installs lavapipe, the Vulkan driver that the simulator is compared with, and
# exports LAVAPIPE, its prefix. Without micromamba, the tests that need it are skipped.
LAVAPIPE="${LAVAPIPE:-${XDG_CACHE_HOME:-$HOME/.cache}/shaderbuild-ci/lavapipe}"
if [ ! -e "$LAVAPIPE/lib/libvulkan_lvp.so" ] && command -v micromamba >/dev/null; then
  micromamba create -y -q -p "$LAVAPIPE" -c conda-forge mesa-lavapipe libvulkan-loader
fi
if [ -e "$LAVAPIPE/lib/libvulkan_lvp.so" ]; then
  export LAVAPIPE
else
  echo "lavapipe is not installed: its tests will be skipped" >&2
  unset LAVAPIPE
fi
