find_package(opsweep REQUIRED)

opsweep_add_plugin(plugin)
opsweep_add_test(plugin ARGS --device sim --cases 20)
opsweep_add_test(plugin NAME chosen ARGS --device sim --cases 5 --kernel "sh*" PROPERTIES LABELS quick)

opsweep_add_plugin(linked_plugin SOURCES linked.cu
                   OPTIONS -Xcompiler -DFIRST -Xcompiler -DSECOND)
set_target_properties(linked_plugin PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
opsweep_add_test(linked_plugin ARGS --device sim --cases 20)
