# shellcheck shell=bash
# Completion for bash, and for zsh after `bashcompinit`. It asks the tool for its commands and flags.

_holdfast() {
  local word=${COMP_WORDS[COMP_CWORD]} choices=''
  if ((COMP_CWORD == 1)); then
    choices="--help --version $("$1" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')"
  elif [[ $word == -* && " ${COMP_WORDS[*]:0:COMP_CWORD} " != *' -- '* ]]; then
    choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(--[a-z-]*\).*/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _holdfast holdfast
