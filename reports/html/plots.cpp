#include "reports/html/plots.hpp"

#include <fmt/core.h>

#include <numeric>

#include "reports/html/sections.hpp"

namespace opsweep::html {
namespace {

// Every plot's frame, within a view of 340 by 170.
constexpr int left = 48;
constexpr int width = 286;  // a whole number of pixels for each of 11 bins, and of 26
constexpr int top = 12;
constexpr int base = 132;
constexpr int histogram_step = width / (fraction_edges.size() + 2);
constexpr int magnitude_step = width / (magnitude_exponents.size() + 1);

// Both have a logarithmic height.
struct Scale {
  double low;
  double high;

  int y(double value) const {
    const double share = (std::log10(value) - low) / (high - low);
    return base - static_cast<int>(std::lround(std::clamp(share, 0.02, 1.0) * (base - top)));
  }
};
constexpr Scale share_scale{-8, 0};
constexpr Scale fraction_scale{-4, 2};

// Upright bars, as one path for each colour.
class Bars {
 public:
  Bars(int foot, int thickness) : foot_(foot), thickness_(thickness) {}

  void add(const char* colour, int x, int y) { add(colour, x, foot_, y); }
  void add(const char* colour, int x, int from, int to) {
    paths_[colour] += fmt::format("M{} {}V{}", x, from, to);
  }

  Markup drawn() const {
    Markup all;
    for (const auto& [colour, path] : paths_)
      all += markup(R"(<path class="{}" stroke-width="{}" d="{}"/>)", {colour, thickness_, path});
    return all;
  }

 private:
  int foot_;
  int thickness_;
  std::map<std::string, std::string> paths_;
};

Markup x_label(int x, const Markup::Piece& text) {
  return markup(R"(<text x="{}" y="146" text-anchor="middle">{}</text>)", {x, text});
}

Markup y_label(int y, const std::string& text) {
  return markup(
      R"(<path class="grid" d="M{} {}h{}"/><text x="{}" y="{}" text-anchor="end">{}</text>)",
      {left, y, width, left - 4, y + 3, text});
}

Markup titles(const char* x, const char* y) {
  return markup(
      R"(<path class="axis" d="M{} {}h{}"/>)"
      R"(<text x="{}" y="164" text-anchor="middle">{}</text>)"
      R"svg(<text transform="rotate(-90)" x="{}" y="9" text-anchor="middle">{}</text>)svg",
      {left, base, width, left + width / 2, x, -(top + base) / 2, y});
}

Markup histogram_axes() {
  Markup axes;
  for (const auto& [share, text] :
       {std::pair{1.0, "100%"}, {1e-2, "1%"}, {1e-4, "0.01%"}, {1e-6, "1 ppm"}}) {
    axes += y_label(share_scale.y(share), text);
  }
  axes += x_label(left + histogram_step / 2 - 8, "rounded");
  int x = left + histogram_step;
  for (const double edge : fraction_edges) {
    x += histogram_step;
    axes += x_label(x, fmt::format("{}", edge).substr(edge < 1 ? 1 : 0));
    if (edge == 1) axes += markup(R"(<path class="bound" d="M{} {}V{}"/>)", {x, top, base});
  }
  axes += titles("error / bound", "share of results");
  return axes;
}

Markup magnitude_axes() {
  Markup axes;
  for (const auto& [fraction, text] : {std::pair{100.0, "≥ 100"}, {1.0, "1"}, {0.01, "0.01"}})
    axes += y_label(fraction_scale.y(fraction), text);
  axes += markup(R"(<path class="bound" d="M{} {}h{}"/>)", {left, fraction_scale.y(1), width});
  for (std::size_t i = 0; i < magnitude_exponents.size(); i += 4) {
    axes +=
        x_label(left + (i + 1) * magnitude_step,
                markup(R"(2<tspan dy="-4" font-size="8">{}</tspan>)", {magnitude_exponents[i]}));
  }
  axes += titles("magnitude of the first operand", "worst error / bound");
  return axes;
}

Markup plot(const std::string& label, const Markup& content) {
  return markup(R"(<svg class="plot" viewBox="0 0 340 170" role="img" aria-label="{}">{}</svg>)",
                {label, content});
}

bool is_past_bound(std::size_t bin) { return bin > 0 && fraction_edges[bin - 1] >= 1; }

}  // namespace

Markup plot_axes() {
  return markup(R"(<svg width="0" height="0" aria-hidden="true" class="defs"><defs>)"
                R"(<g id="histogram">{}</g><g id="magnitude">{}</g></defs></svg>)",
                {histogram_axes(), magnitude_axes()});
}

ErrorSummary errors_to_plot(const KernelResult& kernel) {
  ErrorSummary errors = kernel.errors;
  std::int64_t wrong = 0;
  for (const Finding& finding : kernel.findings) {
    const Cause cause = finding.cause;
    if (cause == Cause::wrong_value || cause == Cause::wrong_step ||
        cause == Cause::special_value || cause == Cause::unwritten_output) {
      wrong += finding.elements;
    }
  }
  std::int64_t rest = errors.judged;
  for (std::size_t bin = 0; bin < errors.histogram.size(); ++bin) {
    rest -= errors.histogram[bin];
    if (is_past_bound(bin)) wrong -= errors.histogram[bin];
  }
  errors.histogram.back() += std::max<std::int64_t>(std::min(wrong, rest), 0);
  return errors;
}

double share_correctly_rounded(const ErrorSummary& errors) {
  const double others = std::accumulate(errors.histogram.begin(), errors.histogram.end(), 0.0);
  return errors.judged == 0 ? 0 : std::max(0.0, 1 - others / errors.judged);
}

Markup error_plots(const ErrorSummary& errors) {
  if (errors.judged == 0 || std::ranges::max(errors.histogram) == 0) return {};
  const double rounded = share_correctly_rounded(errors);
  Bars histogram(base, histogram_step - 4);
  int x = left + histogram_step / 2;
  if (rounded > 0) histogram.add("pass", x, share_scale.y(rounded));
  for (std::size_t bin = 0; bin < errors.histogram.size(); ++bin) {
    x += histogram_step;
    if (errors.histogram[bin] == 0) continue;
    histogram.add(is_past_bound(bin) ? "fail" : "within", x,
                  share_scale.y(static_cast<double>(errors.histogram[bin]) / errors.judged));
  }
  Bars magnitudes(base, magnitude_step - 2);
  x = left + magnitude_step / 2;
  for (const double fraction : errors.by_magnitude) {
    if (fraction > 0)
      magnitudes.add(fraction > 1 ? "fail" : "within", x, fraction_scale.y(fraction));
    x += magnitude_step;
  }
  Markup both = plot(fmt::format("Histogram of errors: {} correctly rounded", percent(rounded)),
                     markup(R"(<use href="#histogram"/>{})", {histogram.drawn()}));
  both +=
      plot("Error against input magnitude: at worst " + fraction_text(errors.max_bound_fraction),
           markup(R"(<use href="#magnitude"/>{})", {magnitudes.drawn()}));
  return both;
}

Markup fraction_bar(double fraction) {
  return markup(R"(<i class="bar {}" style="--to:{}%"></i>{})",
                {fraction > 1 ? "fail" : "within", std::lround(100 * std::min(fraction, 1.0)),
                 fraction_text(fraction)});
}

Markup interval_bar(const Rate& rate) {
  const Interval interval = interval_95(rate.failures, rate.runs);
  const auto x = [](double share) { return fmt::format("{:.1f}", 4 + 152 * share); };
  return markup(R"(<svg class="interval {}" viewBox="0 0 160 12" aria-hidden="true">)"
                R"(<path class="axis" d="M4 2v8M4 6H156M156 2v8"/>)"
                R"(<path stroke-width="4" d="M{} 6H{}"/><circle cx="{}" cy="6" r="3"/></svg>)",
                {rate.failures > 0 ? "fail" : "pass", x(interval.low), x(interval.high),
                 x(static_cast<double>(rate.failures) / rate.runs)});
}

Markup trend_strip(const KernelHistory& history) {
  constexpr int step = 4;
  constexpr int height = 20;
  const std::size_t shown = std::min(history.by_night.size(), most_nights_drawn);
  Bars bars(height, step - 1);
  int x = step / 2;
  for (const KernelResult* kernel : std::span(history.by_night).last(shown)) {
    const bool passed = kernel != nullptr && kernel->status == Status::pass;
    const double share = passed ? std::min(kernel->errors.max_bound_fraction, 1.0) : 1;
    bars.add(state_of(kernel), x, std::lround((height - 2) * (1 - share)));
    x += step;
  }
  return markup(R"(<svg class="strip" viewBox="0 0 {} {}" preserveAspectRatio="none" )"
                R"(aria-hidden="true">{}</svg>)",
                {x - step / 2, height, bars.drawn()});
}

Markup nights_plot(const Track& track) {
  const std::size_t shown = std::min(track.nights.size(), most_nights_drawn);
  const std::size_t first = track.nights.size() - shown;
  std::vector<std::map<std::string, int>> counts(shown);
  std::vector<int> totals(shown);
  for (const KernelHistory& history : track.kernels) {
    bool known = false;  // a kernel is not missing before its first night
    for (std::size_t night = 0; night < track.nights.size(); ++night) {
      const KernelResult* kernel = history.by_night[night];
      known = known || kernel != nullptr;
      if (night < first || !known || (kernel != nullptr && kernel->status == Status::pass))
        continue;
      ++counts[night - first][state_of(kernel)];
      ++totals[night - first];
    }
  }
  const int most = std::max(2, (std::ranges::max(totals) + 1) / 2 * 2);
  const auto y = [&](int count) { return base - count * (base - top) / most; };
  const double step = static_cast<double>(width) / shown;
  Bars bars(base, std::clamp(static_cast<int>(step * 0.75), 2, 28));
  for (std::size_t night = 0; night < shown; ++night) {
    const int x = left + std::lround((night + 0.5) * step);
    int below = 0;
    if (totals[night] == 0) bars.add("pass", x, base - 2);
    for (const auto& [colour, count] : counts[night]) {
      bars.add(colour.c_str(), x, y(below), std::min(y(below + count), y(below) - 1));
      below += count;
    }
  }
  return plot(
      "Kernels that did not pass, by night",
      markup(R"({}{}{}{}{}<text x="{}" y="146">{}</text>)"
             R"(<text x="{}" y="146" text-anchor="end">{}</text>)",
             {y_label(top, std::to_string(most)), y_label(y(most / 2), std::to_string(most / 2)),
              y_label(base, "0"), titles("night", "kernels not passing"), bars.drawn(), left,
              track.nights[first].label, left + width, track.nights.back().label}));
}

}  // namespace opsweep::html
