#include "selection/cpu/tile.h"

#include <algorithm>

#include "common/cpu/parallel.h"
#include "common/cpu/streaming.h"
#include "common/math/transpose.h"

namespace ms_ops::selection::MS_OPS_ISA {
namespace {

template <class T, class Count = Whole>
MS_OPS_INLINE Vec<KeyOf<T>> load_bits(const T* from, Count count = {}) {
  return sign_extend<KeyOf<T>>(load_raw<VecN<BitsOf<T>, kLanes<KeyOf<T>>>>(from, count));
}

template <class T, class Count = Whole>
MS_OPS_INLINE Vec<KeyOf<T>> load_keys(const T* from, Count count = {}) {
  constexpr KeyFormat kFormat = KeyFormat::of<T>();
  return kFormat.key(load_bits(from, count));
}

/// How far ahead of a block's reads to prefetch, in bytes. The hardware prefetcher follows a few
/// long lines but not many short ones, and it stops while a tile is being processed.
int64_t prefetch_distance(const Block& block, int64_t element_bytes) {
  constexpr int64_t kFewLines = 32, kLinesAhead = 16;
  const int64_t stride = block.stride * element_bytes;
  if (block.lines == 1 && block.width * element_bytes <= kCacheLine) return 0;
  if (block.lines == 1 || stride < kPrefetchBytes / kLinesAhead) return kPrefetchBytes;
  return block.lines <= kFewLines ? 2 * block.width * element_bytes : kLinesAhead * stride;
}

/// Converts a block of a tensor with `elements` elements to keys. Returns true if it saw the
/// format's top key.
template <class T>
bool convert_to_keys(const void* data, int64_t elements, const Block& where, KeyOf<T>* keys,
                     int64_t pitch) {
  constexpr int kStep = kLanes<KeyOf<T>>;
  const Block block = where;
  const int64_t ahead = prefetch_distance(block, sizeof(T));
  Vec<KeyOf<T>> largest{};
  const auto put = [&](KeyOf<T>* to, Vec<KeyOf<T>> converted) MS_OPS_LAMBDA {
    store(to, converted);
    largest = max(largest, converted);
  };
  // A whole-vector load may run past the end of a line, as long as it stays inside the tensor.
  const T* from = static_cast<const T*>(data) + block.offset;
  int64_t room = elements - block.offset - (kStep - 1);
  for (int64_t line = 0; line < block.lines; ++line, keys += pitch, room -= block.stride) {
    const T* start = from + line * block.stride;
    const int64_t unmasked_end = min(block.width, room);
    // Tensors are not aligned to cache lines, so a line may end in one more than its vectors start
    // in.
    prefetch_line(start + block.width - 1, ahead);
    int64_t column = 0;
    for (; column + kStep < unmasked_end; column += 2 * kStep) {
      prefetch<(sizeof(T) < 4 ? 1 : 2)>(start + column, ahead);
      put(keys + column, load_keys(start + column));
      put(keys + column + kStep, load_keys(start + column + kStep));
    }
    if (column < unmasked_end) {
      prefetch<1>(start + column, ahead);
      put(keys + column, load_keys(start + column));
      column += kStep;
    }
    if (column < block.width) {
      put(keys + column, load_keys(start + column, static_cast<int>(block.width - column)));
    }
  }
  return any_lane(largest == static_cast<KeyOf<T>>(kHighest<BitsOf<T>>));
}

/// Stores the first `columns` columns of some squares of elements, one below the other, as lines of
/// keys. Returns the largest keys. The compiler drops the shuffles that only columns from
/// kMaxColumns on would need. Inlined, its many addresses would be worked out ahead of the caller's
/// loops, and spilled.
template <int kMaxColumns, class T, class Key = KeyOf<T>>
__attribute__((noinline)) Vec<Key> transpose_strip(const T* from, int64_t stride, int64_t ahead,
                                                   Key* keys, int64_t pitch, int columns,
                                                   int64_t squares) {
  constexpr KeyFormat kFormat = KeyFormat::of<T>();
  Vec<Key> largest{};
  for (; squares > 0; --squares, keys += kLanes<Key>) {
    // Hides the steps' constancy, for the same reason.
    asm("" : "+r"(stride), "+r"(pitch));
    Vec<Key> square[kLanes<Key>];
    MS_OPS_UNROLL
    for (int line = 0; line < kLanes<Key>; ++line, from += stride) {
      if (line % (kLanes<Key> / kMaxColumns) == 0) prefetch_line(from, ahead);
      square[line] = load_bits(from);
    }
    transpose_squares(square);
    MS_OPS_UNROLL
    for (int column = 0; column < kMaxColumns; ++column) {
      if (column == columns) break;
      const Vec<Key> converted = kFormat.key(square[column]);
      store(keys + column * pitch, converted);
      largest = max(largest, converted);
    }
  }
  return largest;
}

/// As convert_to_keys, but each of the block's columns becomes a line of keys. It reads a band of
/// lines at a time, and prefetches the next.
template <class T>
bool transpose_to_keys(const void* data, int64_t elements, const Block& where, KeyOf<T>* keys,
                       int64_t pitch) {
  constexpr int kStep = kLanes<KeyOf<T>>, kFewColumns = ceil_div(kStep, 4);
  const Block block = where;
  const int64_t square_bytes = max<int64_t>(kStep * block.stride * sizeof(T), 1);
  const int64_t ahead = max(kPrefetchBytes, square_bytes),
                band_lines = ahead / square_bytes * kStep;
  const auto transpose =
      block.width <= kFewColumns ? transpose_strip<kFewColumns, T> : transpose_strip<kStep, T>;
  Vec<KeyOf<T>> largest{};
  for (int64_t line = 0, lines; line < block.lines; line += lines) {
    const int64_t start = block.offset + line * block.stride;
    const T* band = static_cast<const T*>(data) + start;
    lines = min(band_lines, block.lines - line);
    // Squares may reach past the block. Those that would reach past the tensor are copied first.
    const bool is_inside =
        start + (round_up(lines, kStep) - 1) * block.stride + block.width + kStep <= elements;
    if (!is_inside) lines = min<int64_t>(lines, kStep);
    for (int64_t i = 0; i < lines && block.stride > block.width; ++i) {
      prefetch_line(band + i * block.stride + block.width - 1, ahead);
    }
    for (int64_t column = 0; column < block.width; column += kStep) {
      const int columns = min<int64_t>(kStep, block.width - column);
      const T* from = band + column;
      int64_t stride = block.stride;
      T copy[kStep * kStep];
      if (!is_inside) {
        memset(static_cast<void*>(copy), 0, sizeof copy);
        for (int i = 0; i < lines; ++i) std::copy_n(from + i * stride, columns, copy + i * kStep);
        from = copy, stride = kStep;
      }
      largest = max(largest, transpose(from, stride, ahead, keys + column * pitch + line, pitch,
                                       columns, ceil_div(lines, kStep)));
    }
  }
  return any_lane(largest == static_cast<KeyOf<T>>(kHighest<BitsOf<T>>));
}

}  // namespace

void zero_bytes(void* data, int64_t bytes, bool bypass_cache) {
  constexpr int64_t kMinStreamed = 4 << 10;
  char *at = static_cast<char*>(data), *const end = at + bytes;
  if (bypass_cache && bytes >= kMinStreamed) {
    const size_t head = -reinterpret_cast<uintptr_t>(at) % 64;
    memset(at, 0, head);
    for (at += head; end - at >= kVectorBytes; at += kVectorBytes) {
      store_raw(at, Vec<int32_t>{}, Streamed{});
    }
    finish_streaming();
  }
  memset(at, 0, end - at);
}

void zero_in_parallel(void* data, int64_t bytes) {
  constexpr int64_t kBytesPerTask = 256 << 10;
  choose_stores(bytes, [&](bool bypass_cache) {
    parallel_for(ceil_div(bytes, kBytesPerTask), bytes, [&](int64_t task) {
      const Range part = Range::part(task, kBytesPerTask, bytes);
      zero_bytes(static_cast<char*>(data) + part.first, part.size, bypass_cache);
    });
  });
}

void zero_tile(const Layout& layout, const Tile& tile, void* item_data, int64_t element_bytes,
               bool bypass_cache) {
  for_each_block(layout, tile, [&](Block block) MS_OPS_LAMBDA {
    if (block.stride == block.width) block.width *= std::exchange(block.lines, 1);
    for (int64_t line = 0; line < block.lines; ++line) {
      zero_bytes(
          static_cast<char*>(item_data) + (block.offset + line * block.stride) * element_bytes,
          block.width * element_bytes, bypass_cache);
    }
  });
}

template <class Key>
TileReader<Key>::TileReader(const Layout& tensor_layout, DType type) : layout(tensor_layout) {
  dispatch(AllTypes{}, type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    if constexpr (std::is_same_v<KeyOf<T>, Key>) {
      format = KeyFormat::of<T>();
      convert_ = convert_to_keys<T>;
      transpose_ = transpose_to_keys<T>;
      element_bytes_ = sizeof(T);
    }
  });
}

template <class Key>
bool TileReader<Key>::read(const Tile& tile, Key* keys, int64_t pitch) const {
  bool has_top_key = false;
  for_each_block(layout, tile, [&](Block block) MS_OPS_LAMBDA {
    if (block.stride == block.width && pitch == block.width) {
      block.width *= std::exchange(block.lines, 1);
    }
    has_top_key |=
        convert_(data_, layout.stored, block, keys + block.line * pitch + block.column, pitch);
  });
  return has_top_key;
}

template <class Key>
bool TileReader<Key>::read_transposed(const Tile& tile, Key* keys, int64_t pitch) const {
  bool has_top_key = false;
  for_each_block(layout, tile, [&](const Block& block) MS_OPS_LAMBDA {
    has_top_key |=
        transpose_(data_, layout.stored, block, keys + block.column * pitch + block.line, pitch);
  });
  return has_top_key;
}

template class TileReader<int32_t>;
template class TileReader<int64_t>;

}  // namespace ms_ops::selection::MS_OPS_ISA
