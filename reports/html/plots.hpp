// Inline SVG. The axes are defined once for the page, so a plot costs little more than its bars.
#pragma once

#include "reports/markup.hpp"
#include "reports/nights.hpp"

namespace opsweep::html {

Markup plot_axes();

// The histogram of error over bound, and the worst of that against the input's magnitude.
// Nothing where the histogram is empty.
Markup error_plots(const ErrorSummary& errors);

// A bar from 0 to the bound.
Markup fraction_bar(double fraction);

// The observed rate and its 95% interval, from 0 to 100%.
Markup interval_bar(const Rate& rate);

// A bar a night: its colour is the status, and its height the worst error's share of the bound.
constexpr std::size_t most_nights_drawn = 60;
Markup trend_strip(const KernelHistory& history);

// How many kernels did not pass, night by night.
Markup nights_plot(const Track& track);

// Its errors, with wrong results that have no distance, such as NaN, in the histogram's last bin.
// What a histogram leaves out would otherwise count as correctly rounded.
ErrorSummary errors_to_plot(const KernelResult& kernel);

// Of the results that were judged.
double share_correctly_rounded(const ErrorSummary& errors);

}  // namespace opsweep::html
