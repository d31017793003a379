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

# make_repository FOLDER: the working tree's files, committed or not, as a repository of their own.
make_repository() {
    git init --quiet --initial-branch main "$1"
    git -C "$1" --work-tree "$project" add --all
    git -C "$1" -c user.name=test -c user.email=test@invalid commit --quiet --no-gpg-sign -m Import
}
