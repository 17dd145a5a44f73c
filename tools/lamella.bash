# Completion for lamella. Commands and options come from its help, so they are never out of date.
_lamella() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words=
  case $before in
  --from | --to) words="parquet csv tsv jsonl json" ;;
  --format) words="table csv tsv jsonl json" ;;
  --compression) words="snappy zstd lz4 gzip brotli none" ;;
  --device) words="auto cpu cuda" ;;
  --decimal) words="point comma" ;;
  --date-order) words="dmy mdy" ;;
  esac
  if ((COMP_CWORD == 1)); then
    words=$("$1" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')
  elif [[ $word == -* ]]; then
    words="--help $("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -o '^  --[a-z0-9-]*')"
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _lamella lamella
