#include "selection/cpu/tile.h"

#include "common/cpu/parallel.h"
#include "common/cpu/streaming.h"
#include "common/math/transpose.h"

namespace ms_ops::selection::MS_OPS_ISA {
namespace {

template <class T, class Count = Whole>
MS_OPS_INLINE Vec<KeyOf<T>> load_keys(const T* from, Count count = {}) {
  using Key = KeyOf<T>;
  constexpr KeyFormat kFormat = KeyFormat::of<T>();
  return kFormat.key(sign_extend<Key>(load_raw<VecN<BitsOf<T>, kLanes<Key>>>(from, count)));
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

/// Transposes a square of keys and stores its first `columns` columns as lines. The compiler drops
/// the shuffles that only columns from kMaxColumns on would need.
template <int kMaxColumns, class Key>
MS_OPS_INLINE void transpose_square(const Key* from, int64_t from_pitch, Key* to, int64_t to_pitch,
                                    int64_t columns) {
  Vec<Key> lines[kLanes<Key>];
  MS_OPS_UNROLL
  for (int line = 0; line < kLanes<Key>; ++line) lines[line] = load(from + line * from_pitch);
  transpose_squares(lines);
  MS_OPS_UNROLL
  for (int line = 0; line < kMaxColumns; ++line) {
    if (line < columns) store(to + line * to_pitch, lines[line]);
  }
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
  constexpr int kStep = kLanes<Key>;
  constexpr int64_t kBandKeys = kStep * (kMaxTransposedLine + kStep);
  alignas(64) Key band[kBandKeys + kStep];
  const bool rows = layout.in_rows();
  const Range lines = rows ? tile.results : tile.positions;
  const int64_t width = rows ? tile.positions.size : tile.results.size;
  // Contiguous lines need no padding: what a store writes past the end of one line is overwritten
  // by the next line.
  const bool whole_lines = (rows ? layout.positions : layout.results).count == 1;
  const int64_t band_pitch = whole_lines ? width : width + kStep;
  const int64_t band_lines = kBandKeys / kStep / band_pitch * kStep;
  bool has_top_key = false;
  for (int64_t first = 0; first < lines.size; first += band_lines) {
    const Range part{lines.first + first, min(band_lines, lines.size - first)};
    has_top_key |=
        read(rows ? Tile{part, tile.positions} : Tile{tile.results, part}, band, band_pitch);
    for (int64_t column = 0; column < width; column += kStep) {
      for (int64_t line = 0; line < part.size; line += kStep) {
        const Key* from = band + line * band_pitch + column;
        Key* to = keys + column * pitch + first + line;
        if (width - column <= kStep / 4) {
          transpose_square<kStep / 4>(from, band_pitch, to, pitch, width - column);
        } else {
          transpose_square<kStep>(from, band_pitch, to, pitch, width - column);
        }
      }
    }
  }
  return has_top_key;
}

template class TileReader<int32_t>;
template class TileReader<int64_t>;

}  // namespace ms_ops::selection::MS_OPS_ISA
