// Compiled as CUDA by simulator.cu, and as OpenCL by speed/simulator.py. Each defines the capitals.

// c = a b, of n by n matrices, in tiles of 16 by 16.
KERNEL void matmul(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c, int n) {
  SHARED float a_tile[16][16];
  SHARED float b_tile[16][16];
  const int x = THREAD_X;
  const int y = THREAD_Y;
  const int row = BLOCK_Y * 16 + y;
  const int column = BLOCK_X * 16 + x;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    a_tile[y][x] = a[row * n + start + x];
    b_tile[y][x] = b[(start + y) * n + column];
    BARRIER;
    for (int k = 0; k < 16; ++k) sum += a_tile[y][k] * b_tile[k][x];
    BARRIER;
  }
  c[row * n + column] = sum;
}

// A block of 256 threads for each row, and two trees in shared memory.
KERNEL void softmax(GLOBAL const float* x, GLOBAL float* y, int width) {
  SHARED float parts[256];
  const int thread = THREAD_X;
  x += BLOCK_X * width;
  y += BLOCK_X * width;
  float top = -INFINITY;
  for (int i = thread; i < width; i += 256) top = fmax(top, x[i]);
  parts[thread] = top;
  BARRIER;
  for (int distance = 128; distance > 0; distance /= 2) {
    if (thread < distance) parts[thread] = fmax(parts[thread], parts[thread + distance]);
    BARRIER;
  }
  top = parts[0];
  BARRIER;
  float sum = 0;
  for (int i = thread; i < width; i += 256) sum += exp(x[i] - top);
  parts[thread] = sum;
  BARRIER;
  for (int distance = 128; distance > 0; distance /= 2) {
    if (thread < distance) parts[thread] += parts[thread + distance];
    BARRIER;
  }
  sum = parts[0];
  for (int i = thread; i < width; i += 256) y[i] = exp(x[i] - top) / sum;
}
