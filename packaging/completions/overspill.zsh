#compdef overspill

local -a help=('(- *)'{-h,--help}'[show help]')
local -a run=(
  '--policy=[what to do when the card is full]:policy:((
    auto\:"keep the busiest bytes in VRAM"
    overlap\:"also fetch spilled bytes while the GPU computes"
    stage\:"spill, and copy matrices into VRAM for each product"
    spill\:"put what does not fit in RAM"
    off\:"let the job run out of memory"))'
  '--vram=[use at most this much of each card]:size, such as 6G or 80%:'
  '--ram=[spill at most this much]:size, such as 16G or 50%:'
  '--reserve=[VRAM to keep free for other programs]:size, such as 1G or 10%:'
  '--keep-vram[never lend VRAM to other jobs]'
  '--gpu=[which cards the job sees]:cards:(auto)'
  '--advertise[report the RAM budget as GPU memory]'
  '--quiet[print nothing about the job]'
  '--summary=[write a JSON summary]:file:_files'
  '--record=[record memory over time]:file:_files'
)
local -a subcommands=(
  'run:run a command under overspill'
  'doctor:prove that spilling works here'
  'explain:say why a job ran out of memory'
  'top:show GPU memory live'
  'report:turn a recording into a web page'
  'kernel:add a Jupyter kernel'
)

local subcommand=run
if (( CURRENT == 2 )); then
  [[ $PREFIX == -* ]] || _describe subcommand subcommands
elif (( ${subcommands[(I)${(b)words[2]}:*]} )); then
  subcommand=$words[2]
  shift words
  (( CURRENT-- ))
fi

case $subcommand in
  run)
    _arguments -S $help $run '(- *)--version[show the version]' \
      '(-):command:_command_names -e' '*::job:_normal'
    ;;
  doctor)
    _arguments $help '--json[print JSON]' '--gpu=[test only these cards]:cards:(auto)' \
      '--timeout=[how long to wait for the driver]:seconds:' \
      '--full[check everything, and write a report]' \
      '(-o --output)'{-o+,--output=}'[the report to write]:file:_files'
    ;;
  explain)
    _arguments $help '--json[print JSON]' ':log:_files'
    ;;
  top)
    _arguments $help '--once[print once and exit]' '--json[print JSON]'
    ;;
  report)
    _arguments $help '(-o --output)'{-o+,--output=}'[the page to write]:page:_files' \
      ':recording:_files'
    ;;
  kernel)
    local dashes=$words[(i)--]
    if (( dashes < CURRENT )); then
      shift $(( dashes - 1 )) words
      (( CURRENT -= dashes - 1 ))
      _arguments $run
    else
      _arguments $help ':action:(install)' \
        "--name=[the kernel's name]:name:" \
        "--display-name=[what Jupyter's menus show]:text:" \
        '--python=[the Python to run]:interpreter:_files' \
        '--prefix=[install under this prefix]:folder:_directories'
    fi
    ;;
esac
