// SPDX-License-Identifier: GPL-2.0
#include <dlfcn.h>
#include <stdlib.h>

#include "base/lazy.h"

static void *find_symbol(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_LAZY);

	return handle ? dlsym(handle, name) : NULL;
}

int lazy_check(const char *library, const char *name, const char *package,
	       struct error *error)
{
	if (find_symbol(library, name))
		return 0;
	return fail(error, -ELIBACC, "%s; install the package %s", dlerror(),
		    package);
}

void *lazy_symbol(const char *library, const char *name)
{
	void *symbol = find_symbol(library, name);

	if (!symbol) {
		report(REPORT_ERROR, "%s; install the package that has %s",
		       dlerror(), library);
		exit(ELIBACC);
	}
	return symbol;
}
