# record_code(<variable> <folder> <ptx-file>...)
#
# One source's part of .opsweep_code (harness/system/code_record.hpp), from its dry run and kept
# PTX. Where they do not settle it, as under -rdc, where the device linker has its say, it is a line
# that voids the plugin's whole record.
function(record_code variable folder)
  file(STRINGS "${folder}/dryrun.txt" step REGEX "^#\\$ fatbinary " ENCODING UTF-8)
  string(REGEX MATCHALL "kind=(elf|ptx),sm=[0-9]+[af]?" images "${step}")

  set(version "")
  set(kernels "")
  foreach(file IN LISTS ARGN)
    file(STRINGS "${folder}/${file}" version REGEX "^\\.version " LIMIT_COUNT 1)
    file(STRINGS "${folder}/${file}" kernel REGEX "\\.entry " LIMIT_COUNT 1)
    string(APPEND kernels "${kernel}")
    string(REGEX REPLACE "(\\.compute_[0-9]+[a-z]?)?\\.ptx$" "" name "${file}")
  endforeach()

  set(record "\n")
  if(NOT images OR NOT version OR step MATCHES " --device-c")
    set(record "unsettled\n")
  elseif(kernels)
    string(REPLACE ".version " "" version "${version}")
    list(TRANSFORM images REPLACE "kind=elf,sm=(.+)" "elf \\1\n")
    list(TRANSFORM images REPLACE "kind=ptx,sm=(.+)" "ptx \\1 ${version}\n")
    string(APPEND record "source ${name}.cu\n" ${images})
  endif()
  set(${variable} "${record}" PARENT_SCOPE)
endfunction()
