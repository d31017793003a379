# shellcheck shell=bash disable=SC2034 # The scripts use its variables.
# What the packaging tests share. It moves to a fresh folder whose name is hard to handle.

project=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
source "$project/tools/common.sh"

temporary=$(mktemp -d)
trap 'rm -rf "$temporary"' EXIT
work="$temporary/Zoë's 注意"
mkdir "$work"
cd "$work" || exit
export VKATTN_CACHE_DIR=cache
exe=${EMULATOR:+.exe}

# expect WHAT ACTUAL EXPECTED
expect() {
    diff -u <(echo "$3") <(echo "$2") || fail "unexpected $1"
}

launch() {
    ${EMULATOR:+"$EMULATOR"} "$@" | tr -d '\r'
}

# expect_ggml_layer VKATTN: the command finds its layer, and Vulkan loads it. Wine's loads none.
expect_ggml_layer() {
    local own=$1
    [[ -z $exe ]] || own=Z:$(realpath "$1")
    VK_LOADER_DEBUG=layer launch "$1" ggml -- "$own" info >devices 2>errors || fail "$(<errors)"
    grep -q '^device 0' devices
    grep -q '^vkattn: 0 calls' errors
    [[ $exe ]] || grep -q 'Inserted device layer "VK_LAYER_VKATTN_ggml"' errors
}

# make_repository FOLDER: the working tree's files, committed or not, as a repository of their own.
make_repository() {
    git init --quiet --initial-branch main "$1"
    git -C "$1" --work-tree "$project" add --all
    git -C "$1" -c user.name=test -c user.email=test@invalid commit --quiet --no-gpg-sign -m Import
}
