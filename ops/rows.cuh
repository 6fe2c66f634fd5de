// The loop of every operator that works along one axis. An operator is a device function of a Row
// and of each tensor's Line in that row.
#pragma once

#include "numbers.cuh"
#include "team.cuh"

namespace ops {

// Elements a fixed step apart, read and written as Wide<T>.
template <class T>
struct Line {
  __device__ Wide<T> operator[](std::int64_t i) const { return widen(data[i * step]); }
  __device__ void set(std::int64_t i, Wide<T> value) const {
    data[i * step] = static_cast<T>(value);
  }

  T* data;
  std::int64_t step;
};

template <class T>
Line<T> line_of(const opsweep::Tensor& vector) {
  return {vector.data<T>(), vector.stride(0)};
}

// The rows of up to three tensors. One that has a lower rank than the first lacks the axis, and has
// one element for each row.
struct Rows {
  static constexpr int tensors = 3;

  Rows(std::initializer_list<opsweep::Tensor> list, std::int64_t axis) {
    const opsweep::Tensor* all = list.begin();
    const std::int64_t rank = all[0].rank();
    if (axis < 0) axis += rank;
    length = all[0].dim(axis);
    for (std::size_t t = 0; t < list.size(); ++t) {
      data[t] = all[t].raw();
      steps[t] = all[t].rank() == rank ? all[t].stride(axis) : 0;
    }
    for (std::int64_t outer = rank - 1; outer >= 0; --outer) {
      if (outer == axis) continue;
      std::array<std::int64_t, tensors> strides{};
      for (std::size_t t = 0; t < list.size(); ++t) {
        strides[t] = all[t].stride(all[t].rank() < rank && outer > axis ? outer - 1 : outer);
      }
      nest.add(all[0].dim(outer), strides);
    }
  }

  // Whether the first tensor's rows lie closer together than the elements of one.
  bool interleaved() const { return nest.rank > 0 && nest.strides[0][0] < steps[0]; }

  template <class T>
  __device__ Line<T> line(int tensor, const Offsets<tensors>& start) const {
    return {static_cast<T*>(data[tensor]) + start.of[tensor], steps[tensor]};
  }

  LoopNest<tensors> nest;
  void* data[tensors] = {};
  std::int64_t steps[tensors] = {};
  std::int64_t length = 0;
};

// A team, and the row that it shares.
struct Row : Team {
  template <class T>
  __device__ Line<T> line(int tensor) const {
    return rows.line<T>(tensor, start);
  }

  const Rows& rows;
  Offsets<Rows::tensors> start;
};

template <class Op>
struct OnRows {
  __device__ void operator()(const Team& team) const {
    op(Row{team, rows, rows.nest.locate(team.index)});
  }

  Rows rows;
  Op op;
};

template <class Op>
void for_each_row(const opsweep::Call& call, const Rows& rows, const Op& op) {
  for_each_team(call, Teams(rows.nest.count, rows.length, rows.interleaved()),
                OnRows<Op>{rows, op});
}

// The launchers of (x; axis) -> y and of (dy, y; axis) -> dx.
template <class Op>
struct AlongAxis {
  template <class T>
  static void forward(const opsweep::Call& call) {
    const Rows rows({call.input(0), call.output(0)}, call.attr<int>("axis"));
    for_each_row(call, rows,
                 [] __device__(const Row& row) { Op()(row, row.line<T>(0), row.line<T>(1)); });
  }

  template <class T>
  static void backward(const opsweep::Call& call) {
    const Rows rows({call.input(0), call.input(1), call.output(0)}, call.attr<int>("axis"));
    for_each_row(call, rows, [] __device__(const Row& row) {
      Op()(row, row.line<T>(0), row.line<T>(1), row.line<T>(2));
    });
  }
};

template <class T>
__device__ Wide<T> sum_of(const Row& row, Line<T> x) {
  return row.sum<Wide<T>>([&](std::int64_t i) { return x[i]; });
}

template <class T>
__device__ void row_sum(const Row& row, Line<T> x, Line<T> y) {
  const Wide<T> sum = sum_of(row, x);
  if (row.leads()) y.set(0, sum);
}

// Writes the mean of what an earlier kernel found for each row.
template <class Part, class T>
void mean_of_rows(const opsweep::Call& call, const Rows& rows, const Part* parts, T* mean) {
  for_each_team(call, Teams(1, rows.nest.count), [=] __device__(const Team& team) {
    const Part total = team.sum<Part>([&](std::int64_t i) { return parts[i]; });
    if (team.leads()) *mean = static_cast<T>(total / static_cast<Part>(team.terms));
  });
}

}  // namespace ops

#define OPS_ROWS(name, launch) OPS_FLOATS(name, launch).strided().unaligned()
#define OPS_ROW_OPERATOR(name, f) \
  OPS_FUNCTOR(f) OPS_ROWS(name, ops::AlongAxis<f##_functor>::forward).any_axis()
#define OPS_ROW_GRADIENT(name, f) \
  OPS_FUNCTOR(f) OPS_ROWS(name, ops::AlongAxis<f##_functor>::backward).any_axis()
