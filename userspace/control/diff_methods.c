// SPDX-License-Identifier: GPL-2.0
#include "control/methods.h"

const struct method diff_methods[] = { { 0 } };
