// SPDX-License-Identifier: GPL-2.0
#include <dlfcn.h>
#include <stdlib.h>

#include "base/lazy.h"
#include "base/report.h"

void *lazy_symbol(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_LAZY);
	void *symbol = handle ? dlsym(handle, name) : NULL;

	if (!symbol) {
		report(REPORT_ERROR, "%s; install the package that has %s",
		       dlerror(), library);
		exit(ELIBACC);
	}
	return symbol;
}
