# Completion for opsweep. The program itself says what may come next.

function __opsweep_complete
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    command -q $program; or return
    set -l lines ($program __complete $words[2..] "$typed" 2>/dev/null)
    switch "$lines[1]"
        case files
            __fish_complete_path "$typed"
        case folders
            __fish_complete_directories "$typed"
        case words
            string join \n -- $lines[2..]
    end
end

complete --command opsweep --no-files --arguments '(__opsweep_complete)'
