# fish completion for overspill

# Prints the job's own words so far. Fails while the cursor is still among overspill's.
function __overspill_job
    set -l words (commandline -opc)[2..-1]
    contains -- "$words[1]" doctor explain top report kernel; and return 1
    test "$words[1]" = run; and set -e words[1]
    argparse --stop-nonopt policy= vram= ram= reserve= keep-vram gpu= advertise quiet summary= record= -- $words 2>/dev/null
    or return 1
    set -q argv[1]; and string escape -- $argv
end

# Succeeds where the options of this subcommand apply.
function __overspill_in --argument-names subcommand
    set -l words (commandline -opc)[2..-1]
    set -l current run
    contains -- "$words[1]" doctor explain top report kernel; and set current $words[1]
    if test $current = kernel; and contains -- -- $words
        set current kernel-run
    end
    test $current = $subcommand; and not __overspill_job >/dev/null
end

function __overspill_complete_job
    set -l line (string join ' ' -- (__overspill_job) (commandline -ct))
    string match --quiet -- '-*' "$line"; or complete --do-complete="$line"
end

# fish offers no options after --, so ask it about the same words after `overspill run`.
function __overspill_complete_run_options
    set -l words (commandline -opc)
    set -e words[1..(contains --index -- -- $words)]
    complete --do-complete (string join ' ' -- overspill run (string escape -- $words) (commandline -ct))
end

complete -c overspill -f
complete -c overspill -n 'not __overspill_job >/dev/null' -s h -l help -d 'Show help'

set -l first -c overspill -n 'test (count (commandline -opc)) = 1'
complete $first -a run -d 'Run a command under overspill'
complete $first -a doctor -d 'Prove that spilling works here'
complete $first -a explain -d 'Say why a job ran out of memory'
complete $first -a top -d 'Show GPU memory live'
complete $first -a report -d 'Turn a recording into a web page'
complete $first -a kernel -d 'Add a Jupyter kernel'

set -l run -c overspill -n '__overspill_in run'
complete $run -l policy -x -a 'auto overlap stage spill off' -d 'What to do when the card is full'
complete $run -l vram -x -d 'Use at most this much of each card'
complete $run -l ram -x -d 'Spill at most this much'
complete $run -l reserve -x -d 'VRAM to keep free for other programs'
complete $run -l keep-vram -d 'Never lend VRAM to other jobs'
complete $run -l gpu -x -a auto -d 'Which cards the job sees'
complete $run -l advertise -d 'Report the RAM budget as GPU memory'
complete $run -l quiet -d 'Print nothing about the job'
complete $run -l summary -r -F -d 'Write a JSON summary'
complete $run -l record -r -F -d 'Record memory over time'
complete $run -l version -d 'Show the version'
complete -c overspill -n '__overspill_in run; or __overspill_job >/dev/null' -a '(__overspill_complete_job)'

complete -c overspill -n '__overspill_in doctor; or __overspill_in explain; or __overspill_in top' -l json -d 'Print JSON'
complete -c overspill -n '__overspill_in doctor' -l gpu -x -a auto -d 'Test only these cards'
complete -c overspill -n '__overspill_in doctor' -l timeout -x -d 'Seconds to wait for the driver'
complete -c overspill -n '__overspill_in doctor' -l full -d 'Check everything, and write a report'
complete -c overspill -n '__overspill_in doctor' -s o -l output -r -F -d 'The report to write'
complete -c overspill -n '__overspill_in top' -l once -d 'Print once and exit'
complete -c overspill -n '__overspill_in explain; or __overspill_in report' -F
complete -c overspill -n '__overspill_in report' -s o -l output -r -F -d 'The page to write'

set -l kernel -c overspill -n '__overspill_in kernel'
complete $kernel -n 'not __fish_seen_subcommand_from install' -a install -d 'Add the kernel'
complete $kernel -l name -x -d "The kernel's name"
complete $kernel -l display-name -x -d "What Jupyter's menus show"
complete $kernel -l python -r -F -d 'The Python to run'
complete $kernel -l prefix -x -a '(__fish_complete_directories)' -d 'Install under this prefix'
complete -c overspill -n '__overspill_in kernel-run' -a '(__overspill_complete_run_options)'
