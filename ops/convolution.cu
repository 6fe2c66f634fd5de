// Convolution and both its gradients as implicit matrix products, one for each group. Each
// multiplies a dense operand by windows of an image that are gathered as they are loaded:
//
//            i   j            k            dense   image
//   y        o   (n, p, q)    (c, r, s)    w       x
//   dx       c   (n, h, w)    (o, r, s)    w       dy
//   dw       o   (c, r, s)    (n, p, q)    dy      x

#include "gemm.cuh"

namespace {

using ops::Wide;
using std::int64_t;

struct Pair {
  int64_t h, w;
};

Pair pair_attribute(const opsweep::Call& call, const std::string& name) {
  return {call.attr<int64_t>((name + "_h").c_str()), call.attr<int64_t>((name + "_w").c_str())};
}

// An [N, C, H, W] tensor's sizes.
struct Extent {
  explicit Extent(const opsweep::Tensor& t) : n(t.dim(0)), c(t.dim(1)), h(t.dim(2)), w(t.dim(3)) {}
  __host__ __device__ int64_t plane() const { return h * w; }
  __host__ __device__ int64_t sample() const { return c * h * w; }

  int64_t n, c, h, w;
};

// What j or k adds to a place in the image. The two meet only if their phases agree: under a
// stride, dx at h takes tap r only where h + pad and r * dilation leave the same remainder.
struct alignas(16) Move {
  int64_t offset, phase, h, w;
};

// From an index (outer, row, column) to its move.
struct Walk {
  __device__ Move operator()(int64_t index) const {
    const int64_t line = index / size.w;
    const int64_t outer = line / size.h;
    Pair to{(line - outer * size.h) * step.h + start.h, (index - line * size.w) * step.w + start.w};
    int64_t phase = 0;
    if (divisor.h * divisor.w > 1) {
      phase = abs(to.h) % divisor.h * divisor.w + abs(to.w) % divisor.w;
      to = {to.h / divisor.h, to.w / divisor.w};
    }
    return {outer * outer_stride + to.h * image_width + to.w, phase, to.h, to.w};
  }

  Pair size, step, start, divisor;
  int64_t outer_stride, image_width;
};

// Tables for each k, so that the product's inner loop has no division.
struct Tabulate {
  __device__ void operator()(int64_t k) const {
    const int64_t plane = walk.size.h * walk.size.w;
    moves[k] = walk(k);
    offsets[k] = k / plane * dense_stride + k % plane;
  }

  Walk walk;
  int64_t dense_stride;
  Move* moves;
  int64_t* offsets;
};

// A tensor as the product sees it. Its other index is (outer, a place in a plane).
template <class T>
struct Planes {
  T* data;
  int64_t group_stride, i_stride, outer_stride;
};

template <class T>
struct DenseLoader {
  using Anchor = const T*;
  static constexpr bool along_k = true;

  __device__ Anchor anchor(int64_t group, int64_t i) const {
    return planes.data + group * planes.group_stride + i * planes.i_stride;
  }
  __device__ Wide<T> operator()(Anchor line, int64_t k) const {
    return ops::widen(line[offsets[k]]);
  }

  Planes<T> planes;
  const int64_t* offsets;
};

template <class T>
struct WindowLoader {
  using Anchor = Move;

  __device__ Anchor anchor(int64_t group, int64_t j) const {
    Move move = walk(j);
    move.offset += group * group_stride;
    return move;
  }
  __device__ Wide<T> operator()(const Anchor& from, int64_t k) const {
    const Move by = moves[k];
    const auto below = [](std::uint64_t place, std::uint64_t end) { return place < end; };
    const bool inside =
        from.phase == by.phase && below(from.h + by.h, size.h) && below(from.w + by.w, size.w);
    return inside ? ops::widen(data[from.offset + by.offset]) : 0;
  }

  const T* data;
  int64_t group_stride;
  Pair size;
  Walk walk;
  const Move* moves;
  bool along_k;
};

template <class T>
struct PlaneStorer {
  struct Anchor {
    T* column;
    int64_t first_channel;
  };

  __device__ Anchor anchor(int64_t group, int64_t j) const {
    return {planes.data + group * planes.group_stride + j / plane * planes.outer_stride + j % plane,
            group * channels};
  }
  __device__ void operator()(const Anchor& at, int64_t i, Wide<T> sum) const {
    if (bias != nullptr) sum += ops::widen(bias[at.first_channel + i]);
    at.column[i * planes.i_stride] = static_cast<T>(sum);
  }

  Planes<T> planes;
  int64_t plane, channels;
  const T* bias;
};

template <class T>
class Convolution {
 public:
  // x, w and y give their shapes alone, so a gradient may stand for any of them.
  Convolution(const opsweep::Call& call, const opsweep::Tensor& x, const opsweep::Tensor& w,
              const opsweep::Tensor& y)
      : call_(call),
        x_(x),
        w_(w),
        y_(y),
        stride_(pair_attribute(call, "stride")),
        pad_(pair_attribute(call, "pad")),
        dilation_(pair_attribute(call, "dilation")),
        groups_(call.attr<int64_t>("groups")),
        filters_(w_.n / groups_) {}

  void forward(const T* x, T* w, const T* bias, T* y) const {
    multiply({groups_, filters_, y_.n * y_.plane(), w_.sample()}, by_filter(w),
             {x, w_.c * x_.plane(), {x_.h, x_.w}, windows(), nullptr, false}, taps(), by_channel(y),
             bias);
  }

  void input_gradient(const T* dy, T* w, T* dx) const {
    const Walk pixels{{x_.h, x_.w}, {1, 1}, pad_, stride_, y_.sample(), y_.w};
    const Walk taps_back{{w_.h, w_.w}, {-dilation_.h, -dilation_.w}, {0, 0}, stride_, y_.plane(),
                         y_.w};
    multiply({groups_, w_.c, x_.n * x_.plane(), filters_ * w_.plane()},
             {w, filters_ * w_.sample(), w_.plane(), w_.sample()},
             {dy, filters_ * y_.plane(), {y_.h, y_.w}, pixels, nullptr, false}, taps_back,
             {dx, w_.c * x_.plane(), x_.plane(), x_.sample()}, nullptr);
  }

  void weight_gradient(T* dy, const T* x, T* dw) const {
    multiply({groups_, filters_, w_.sample(), y_.n * y_.plane()}, by_channel(dy),
             {x, w_.c * x_.plane(), {x_.h, x_.w}, taps(), nullptr, true}, windows(), by_filter(dw),
             nullptr);
  }

 private:
  // (n, p, q) and (c, r, s), as moves in x.
  Walk windows() const {
    return {{y_.h, y_.w}, stride_, {-pad_.h, -pad_.w}, {1, 1}, x_.sample(), x_.w};
  }
  Walk taps() const { return {{w_.h, w_.w}, dilation_, {0, 0}, {1, 1}, x_.plane(), x_.w}; }

  // w and y, with o as the index i.
  Planes<T> by_filter(T* w) const { return {w, filters_ * w_.sample(), w_.sample(), w_.plane()}; }
  Planes<T> by_channel(T* y) const { return {y, filters_ * y_.plane(), y_.plane(), y_.sample()}; }

  void multiply(const ops::GemmShape& shape, const Planes<T>& dense, WindowLoader<T> image,
                const Walk& k_walk, const Planes<T>& out, const T* bias) const {
    auto* moves = ops::scratch<Move>(call_, shape.k);
    auto* offsets = ops::scratch<int64_t>(call_, shape.k);
    ops::for_each(call_, shape.k, Tabulate{k_walk, dense.outer_stride, moves, offsets});
    image.moves = moves;
    const int64_t plane = image.walk.size.h * image.walk.size.w;
    ops::gemm<Wide<T>>(call_, shape, DenseLoader<T>{dense, offsets}, image,
                       PlaneStorer<T>{out, plane, shape.m, bias});
  }

  const opsweep::Call& call_;
  Extent x_, w_, y_;
  Pair stride_, pad_, dilation_;
  int64_t groups_, filters_;
};

// A team sums one channel of dy.
template <class T>
void bias_gradient(const opsweep::Call& call, const T* dy, const Extent size, T* dbias) {
  const ops::Teams teams(size.c, size.n * size.plane());
  ops::for_each_team(call, teams, [=] __device__(const ops::Team& team) {
    const T* channel = dy + team.index * size.plane();
    const auto sum = team.sum<Wide<T>>([&](int64_t k) {
      const int64_t n = k / size.plane();
      return ops::widen(channel[n * (size.sample() - size.plane()) + k]);
    });
    if (team.leads()) dbias[team.index] = static_cast<T>(sum);
  });
}

template <class T>
void conv2d(const opsweep::Call& call) {
  const opsweep::Tensor x = call.input(0);
  const opsweep::Tensor w = call.input(1);
  const opsweep::Tensor y = call.output(0);
  Convolution<T>(call, x, w, y)
      .forward(x.data<T>(), w.data<T>(), call.input(2).data<T>(), y.data<T>());
}

template <class T>
void conv2d_grad(const opsweep::Call& call) {
  const opsweep::Tensor dy = call.input(0);
  const opsweep::Tensor x = call.input(1);
  const opsweep::Tensor w = call.input(2);
  const Convolution<T> convolution(call, x, w, dy);
  convolution.input_gradient(dy.data<T>(), w.data<T>(), call.output(0).data<T>());
  convolution.weight_gradient(dy.data<T>(), x.data<T>(), call.output(1).data<T>());
  bias_gradient(call, dy.data<T>(), Extent(dy), call.output(2).data<T>());
}

}  // namespace

OPS_FLOATS("conv2d", conv2d);
OPS_FLOATS("conv2d_grad", conv2d_grad);
