/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Libraries that are loaded when first called. Those that bring in TLS or XML
 * take longer to load than most commands take to run. Any thread may call.
 */
#ifndef BASE_LAZY_H
#define BASE_LAZY_H

#include "base/report.h"

/*
 * For a library that the process can do without: gives -ELIBACC, and names
 * @package, unless @library loads and has @name.
 */
int lazy_check(const char *library, const char *name, const char *package,
	       struct error *error);

/* Ends the process, as the dynamic linker would, if either is missing. */
void *lazy_symbol(const char *library, const char *name);

/* Use as: #define function LAZY("libname.so.1", function) */
#define LAZY(library, function)                                   \
	({                                                        \
		static __thread typeof(function) *found_;         \
                                                                  \
		if (!found_)                                      \
			found_ = lazy_symbol(library, #function); \
		found_;                                           \
	})

#endif
