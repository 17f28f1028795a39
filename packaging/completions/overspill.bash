# shellcheck shell=bash
# bash completion for overspill. It also works without the bash-completion package.

_overspill_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

_overspill_files() {
    compopt -o filenames
    _overspill_offer "${1:--f}"
}

# Offers the values of an option. Fails if the option takes none.
_overspill_value() {
    case $1 in
    --policy) _overspill_offer -W 'auto overlap stage spill off' ;;
    --gpu) _overspill_offer -W auto ;;
    --summary | --record | --python | --output | -o) _overspill_files ;;
    --prefix) _overspill_files -d ;;
    --vram | --ram | --reserve | --timeout | --name | --display-name) ;;
    *) return 1 ;;
    esac
}

_overspill() {
    local current=$2 subcommand=run at=1 options word value_of='' dashes=''
    local run='--policy --vram --ram --reserve --keep-vram --gpu --advertise --quiet --summary --record'
    local subcommands='run doctor explain top report kernel'
    COMPREPLY=()
    if ((COMP_CWORD > 1)) && [[ " $subcommands " == *" ${COMP_WORDS[1]} "* ]]; then
        subcommand=${COMP_WORDS[1]} at=2
    fi

    # bash splits --policy=auto into three words.
    for (( ; at < COMP_CWORD; at++)); do
        word=${COMP_WORDS[at]}
        if [[ $value_of ]]; then
            [[ $word == = ]] || value_of=
        elif [[ $subcommand == run && ($dashes || $word != -*) ]]; then
            break
        elif [[ $word == -- ]]; then
            dashes=yes
        elif _overspill_value "$word" 2>/dev/null; then
            value_of=$word COMPREPLY=()
        fi
    done
    compopt +o filenames

    if ((at < COMP_CWORD)); then # these words are the job's own
        if declare -F _command_offset >/dev/null; then
            _command_offset "$at"
        else
            _overspill_files
        fi
    elif [[ $value_of ]]; then
        _overspill_value "$value_of"
    elif [[ $current == -* ]]; then
        case $subcommand in
        run) options="$run --version" ;;
        doctor) options='--json --gpu --timeout --full --output' ;;
        explain) options=--json ;;
        top) options='--once --json' ;;
        report) options=--output ;;
        kernel) options='--name --display-name --python --prefix' ;;
        esac
        [[ $dashes ]] && options=$run
        _overspill_offer -W "$options --help"
    else
        case $subcommand in
        run) _overspill_files -c ;;
        explain | report) _overspill_files ;;
        kernel) ((COMP_CWORD > 2)) || _overspill_offer -W install ;;
        esac
        ((COMP_CWORD > 1)) || _overspill_offer -W "$subcommands"
    fi
}

complete -F _overspill overspill
