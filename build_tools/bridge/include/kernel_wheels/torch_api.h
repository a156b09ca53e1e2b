// What torch/all.h has beyond ATen: more standard headers that forks expect it to include.
#pragma once

#include <kernel_wheels/functional.h>
#include <sys/stat.h>

#include <cinttypes>
#include <forward_list>
#include <queue>
#include <stack>
#include <valarray>

#if __cplusplus >= 202002L
#include <bit>
#include <concepts>
#include <numbers>
#include <ranges>
#include <span>
#include <version>
#endif
