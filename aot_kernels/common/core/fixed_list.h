// A vector of bounded length that can be built at compile time.
#pragma once

namespace ms_ops {

template <class T, int kCapacity>
class FixedList {
 public:
  constexpr void push_back(const T& item) { items_[size_++] = item; }
  constexpr int size() const { return size_; }
  constexpr const T& operator[](int index) const { return items_[index]; }
  constexpr const T* begin() const { return items_; }
  constexpr const T* end() const { return items_ + size_; }

 private:
  T items_[kCapacity] = {};
  int size_ = 0;
};

}  // namespace ms_ops
