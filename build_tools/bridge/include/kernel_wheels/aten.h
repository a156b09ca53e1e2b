// The bridged part of ATen and c10, with the standard headers that forks count on torch to bring.
#pragma once

#include <kernel_wheels/context.h>
#include <kernel_wheels/device_guard.h>
#include <kernel_wheels/dispatch.h>
#include <kernel_wheels/factories.h>
#include <kernel_wheels/functions.h>
#include <kernel_wheels/numerics.h>
#include <kernel_wheels/parallel.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <cstring>
#include <iostream>
#include <map>
#include <mutex>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
