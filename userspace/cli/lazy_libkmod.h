/* SPDX-License-Identifier: GPL-2.0 */
/* libkmod, loaded when first called. */
#ifndef CLI_LAZY_LIBKMOD_H
#define CLI_LAZY_LIBKMOD_H

#include <libkmod.h>

#include "base/lazy.h"

#define LIBKMOD "libkmod.so.2"

#define kmod_module_insert_module LAZY(LIBKMOD, kmod_module_insert_module)
#define kmod_module_new_from_name LAZY(LIBKMOD, kmod_module_new_from_name)
#define kmod_module_new_from_path LAZY(LIBKMOD, kmod_module_new_from_path)
#define kmod_module_probe_insert_module \
	LAZY(LIBKMOD, kmod_module_probe_insert_module)
#define kmod_module_unref LAZY(LIBKMOD, kmod_module_unref)
#define kmod_new LAZY(LIBKMOD, kmod_new)
#define kmod_set_log_priority LAZY(LIBKMOD, kmod_set_log_priority)
#define kmod_unref LAZY(LIBKMOD, kmod_unref)

#endif
