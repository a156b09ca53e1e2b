#pragma once
constexpr bool kAvoidWideLoads = false;
