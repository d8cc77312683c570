// ms_ops._native: the CPU library's settings. Kernels are reached through ops.Custom, not here.

#include <pybind11/pybind11.h>

#include "common/cpu/control.h"

PYBIND11_MODULE(_native, module) {
  module.attr("version") = MS_OPS_VERSION;
  module.attr("max_threads") = ms_ops_max_threads();
  module.def("get_num_threads", ms_ops_get_num_threads);
  module.def("set_num_threads", ms_ops_set_num_threads);
  module.def("instruction_set", ms_ops_active_isa);
  module.def("finished_kernels", ms_ops_finished_kernels);
  module.def("sleep_through_kernels", ms_ops_sleep_through_kernels,
             pybind11::call_guard<pybind11::gil_scoped_release>());
}
