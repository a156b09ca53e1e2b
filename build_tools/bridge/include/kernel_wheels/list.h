// c10::List. As in torch, copies of a list share its items.
#pragma once

#include <kernel_wheels/array_ref.h>

#include <memory>

KW_BEGIN(c10)

template <typename T>
class List {
 public:
  using value_type = T;

  List() = default;
  List(std::initializer_list<T> items) : items_(std::make_shared<std::vector<T>>(items)) {}
  explicit List(ArrayRef<T> items)
      : items_(std::make_shared<std::vector<T>>(items.begin(), items.end())) {}

  size_t size() const { return items_->size(); }
  bool empty() const { return items_->empty(); }
  auto begin() const { return items_->begin(); }
  auto end() const { return items_->end(); }
  decltype(auto) operator[](size_t index) const { return items_->at(index); }
  T get(size_t index) const { return items_->at(index); }
  std::vector<T> vec() const { return *items_; }
  List copy() const {
    List copied;
    *copied.items_ = *items_;
    return copied;
  }

  void set(size_t index, T item) const { items_->at(index) = std::move(item); }
  void push_back(T item) const { items_->push_back(std::move(item)); }
  template <typename... A>
  void emplace_back(A&&... arguments) const {
    items_->emplace_back(std::forward<A>(arguments)...);
  }
  void pop_back() const { items_->pop_back(); }
  void reserve(size_t count) const { items_->reserve(count); }
  void clear() const { items_->clear(); }

 private:
  std::shared_ptr<std::vector<T>> items_ = std::make_shared<std::vector<T>>();
};

KW_END
