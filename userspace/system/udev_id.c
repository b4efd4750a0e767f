// SPDX-License-Identifier: GPL-2.0
/* udev-id N prints the properties from which udev makes /dev/urbdN's links. */
#include <blkid.h>
#include <stdio.h>
#include <stdlib.h>
#include <uuid.h>

#include "base/text.h"
#include "control/module.h"

/* The longest name of a file, less a partition's suffix and udev's own. */
#define MAX_COMPONENT 225
#define PARTITION "-part"

/* Room for a name whose every byte is escaped. */
struct escaped {
	char text[4 * URBD_MAX_NAME + 8];
};

static char *partition_suffix(char *text)
{
	char *dash = strrchr(text, '-');
	const char *digits;

	if (!dash || strncmp(dash, PARTITION, strlen(PARTITION)) != 0)
		return NULL;
	digits = dash + strlen(PARTITION);
	return *digits && !digits[strspn(digits, "0123456789")] ? dash : NULL;
}

/*
 * As in /dev/disk/by-label, \xNN stands for what udev would change. It also
 * keeps a name from being taken for a folder above, or for a partition.
 */
static struct escaped escape(const char *name)
{
	struct escaped plain, out;
	const char *special;

	blkid_encode_string(name, plain.text, sizeof(plain.text));
	special = !strcmp(name, ".") || !strcmp(name, "..") ?
			  plain.text :
			  partition_suffix(plain.text);
	if (!special)
		return plain;
	snprintf(out.text, sizeof(out.text), "%.*s\\x%02x%s",
		 (int)(special - plain.text), plain.text, *special,
		 special + 1);
	return out;
}

static void print_link(const struct module_device *device)
{
	const struct escaped pool = escape(device->pool),
			     namespace = escape(device->namespace),
			     name = escape(device->name),
			     snap = escape(device->snap);

	if (strlen(pool.text) > MAX_COMPONENT ||
	    strlen(namespace.text) > MAX_COMPONENT ||
	    strlen(name.text) + strlen(snap.text) > MAX_COMPONENT)
		return;
	printf("URBD_LINK=urbd/%s/%s%s%s%s%s\n", pool.text, namespace.text,
	       *namespace.text ? "/" : "", name.text, *snap.text ? "@" : "",
	       snap.text);
}

int main(int argc, char **argv)
{
	struct module_device device;
	char serial[UUID_STR_LEN];
	struct error error;
	u64 index;

	if (argc != 2 || parse_number(argv[1], &index, &error) ||
	    !module_device(index, &device)) {
		report(REPORT_ERROR, "give the N of a device /dev/urbdN");
		return EXIT_FAILURE;
	}
	if (uuid_is_null(device.identity.image))
		return EXIT_SUCCESS;
	uuid_unparse_lower(device.identity.image, serial);
	printf("ID_SERIAL=%s\n", serial);
	print_link(&device);
	return EXIT_SUCCESS;
}
