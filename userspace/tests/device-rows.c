// SPDX-License-Identifier: GPL-2.0
/* The specs by which mapped devices are found. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "cli/device.h"
#include "image/spec.h"

#include <cmocka.h>

static void a_row_gives_back_its_spec(void **state)
{
	static const char *const texts[] = { "rbd/disk", "rbd/disk@-",
					     "rbd/space/disk@monday" };
	json_object *rows = json_object_new_array();

	for (u32 i = 0; i < ARRAY_SIZE(texts); i++) {
		struct error error;
		struct spec spec;
		char *found;

		assert_int_equal(spec_parse(texts[i], NULL, &spec, &error), 0);
		device_row(rows, i, &spec, "/dev/urbd0");
		found = device_row_spec(json_item(rows, i));
		assert_string_equal(found, texts[i]);
		free(found);
	}
	json_object_put(rows);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_row_gives_back_its_spec),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
