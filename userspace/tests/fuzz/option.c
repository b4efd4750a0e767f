// SPDX-License-Identifier: GPL-2.0
/*
 * The first byte picks an option, and the rest is its text. What is accepted
 * means the same in its normal form.
 */
#include <stdlib.h>

#include "base/text.h"
#include "image/config.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const enum option_id id = size ? data[0] % OPTIONS : 0;
	char *text = format_text("%.*s", size ? (int)size - 1 : 0,
				 size ? (const char *)data + 1 : "");
	char *normal = option_normal(id, text);
	struct error error;
	u64 value, again;

	if (!option_parse(id, text, &value, &error) &&
	    (option_parse(id, normal, &again, &error) || again != value))
		abort();
	metadata_check_option(text, "1", &error);
	free(normal);
	free(text);
	return 0;
}
