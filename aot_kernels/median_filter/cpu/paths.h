// The algorithms that run.cc chooses among. They work on keys as wide as the elements, so each has
// a variant for every size of element, not for every type.
#pragma once

#include "median_filter/cpu/rows.h"
#include "median_filter/median_filter.h"

namespace ms_ops::median_filter::MS_OPS_ISA {

/// Whether a network is compiled for the window.
bool is_fixed_window(const Extent& window);
template <class Bits>
void filter_fixed_window(const Problem& problem, const Rows<Bits>& rows);

bool fits_direct(const Problem& problem);
/// Returns false, with the output unfinished, if the input has a NaN.
bool try_filter_direct(const Problem& problem);

/// Whether the histograms' counters can hold the window.
bool fits_histograms(const Extent& window);
void filter_by_histograms(const Problem& problem, const Rows<int8_t>& rows);

template <class Bits>
void filter_by_network(const Problem& problem, const Rows<Bits>& rows);

template <class Bits>
void filter_across_planes(const Problem& problem, const Rows<Bits>& rows);
/// Writes where the medians came from.
template <class Bits>
void scan_across_planes(const Problem& problem, const Rows<Bits>& rows);

/// Writes the medians, or if `wants_sources` where they came from.
template <class Bits>
void filter_by_sliding(const Problem& problem, const Rows<Bits>& rows, bool wants_sources);

}  // namespace ms_ops::median_filter::MS_OPS_ISA
