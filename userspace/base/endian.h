/* SPDX-License-Identifier: GPL-2.0 */
/* Byte order conversions that sparse can check. */
#ifndef BASE_ENDIAN_H
#define BASE_ENDIAN_H

#include <endian.h>

#include "base/base.h"

#ifdef __CHECKER__
#define __force __attribute__((force))
#else
#define __force
#endif

#define DEFINE_BYTE_ORDER(order, bits)                                \
	static inline __##order##bits cpu_to_##order##bits(u##bits v) \
	{                                                             \
		return (__force __##order##bits)hto##order##bits(v);  \
	}                                                             \
	static inline u##bits order##bits##_to_cpu(__##order##bits v) \
	{                                                             \
		return order##bits##toh((__force u##bits)v);          \
	}

DEFINE_BYTE_ORDER(le, 16)
DEFINE_BYTE_ORDER(le, 32)
DEFINE_BYTE_ORDER(le, 64)
DEFINE_BYTE_ORDER(be, 16)
DEFINE_BYTE_ORDER(be, 32)
DEFINE_BYTE_ORDER(be, 64)

#endif
