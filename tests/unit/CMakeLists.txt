lad_check_suite(wire SOURCES wire.c LIBRARIES lad_protocol)
lad_check_suite(heap SOURCES heap.c LIBRARIES lad_daemon)
lad_check_suite(slicing SOURCES slicing.c LIBRARIES lad_runtime)
lad_check_suite(costs SOURCES costs.c LIBRARIES lad_daemon)
