// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/endian.h"
#include "base/text.h"
#include "image/spec.h"

int name_check(const char *name, const char *what, struct error *error)
{
	if (!*name)
		return fail(error, -EINVAL, "the %s name is empty", what);
	if (strlen(name) > NAME_MAX_BYTES)
		return fail(error, -ENAMETOOLONG,
			    "the %s name is longer than %d bytes", what,
			    NAME_MAX_BYTES);
	if (strpbrk(name, "/@"))
		return fail(
			error, -EINVAL,
			"the %s name '%s' contains '/' or '@': a spec is [pool/[namespace/]]image[@snap]",
			what, name);
	for (const char *at = name; *at; at += printable_length(at)) {
		if (!printable_length(at))
			return fail(
				error, -EINVAL,
				"the %s name contains the byte 0x%02x, which is a control character or not UTF-8",
				what, (u8)*at);
	}
	return 0;
}

/* Copies @name to @part; NULL makes it empty. */
static int take(char *part, const char *name, const char *what,
		struct error *error)
{
	const int err = name ? name_check(name, what, error) : 0;

	*part = '\0';
	if (name && !err)
		memcpy(part, name, strlen(name) + 1);
	return err;
}

static const char *unless_empty(const char *text)
{
	return text && *text ? text : NULL;
}

bool is_ceph_spec(const char *text)
{
	return text && !strncmp(text, CEPH_PREFIX, strlen(CEPH_PREFIX));
}

int spec_parse(const char *text, const struct spec_defaults *defaults,
	       struct spec *spec, struct error *error)
{
	struct spec_defaults parts = { 0 };
	char *const copy = xstrdup(text);
	char *snap = copy;
	char *image = strsep(&snap, "@"), *in_ceph = NULL;
	int err;

	if (defaults)
		parts = *defaults;
	parts.pool = unless_empty(parts.pool) ?: DEFAULT_POOL;
	parts.namespace = unless_empty(parts.namespace);
	if (strchr(image, '/')) {
		parts.pool = strsep(&image, "/");
	} else if (is_ceph_spec(image)) {
		image += strlen(CEPH_PREFIX);
		if (!is_ceph_spec(parts.pool))
			in_ceph = format_text(CEPH_PREFIX "%s", parts.pool);
		parts.pool = in_ceph ?: parts.pool;
	}
	if (strchr(image, '/'))
		parts.namespace = strsep(&image, "/");
	err = take(spec->pool, parts.pool, "pool", error);
	err = err ?: take(spec->namespace, parts.namespace, "namespace", error);
	err = err ?: take(spec->image, image, "image", error);
	err = err ?: take(spec->snap, snap ?: parts.snap, "snapshot", error);
	free(in_ceph);
	free(copy);
	return err;
}

char *spec_text(const struct spec *spec)
{
	return format_text("%s/%s%s%s%s%s", spec->pool, spec->namespace,
			   *spec->namespace ? "/" : "", spec->image,
			   *spec->snap ? "@" : "", spec->snap);
}

char *spec_pin(const char *spec, const char *image_id, u64 snap_id)
{
	return format_text("%s@%s.%llu", spec, image_id, snap_id);
}

bool pin_parse(const char *text, struct pin *pin)
{
	const char *at = strrchr(text, '@');
	char *end;

	if (at == strchr(text, '@'))
		return false;
	pin->spec_length = (int)(at - text);
	pin->image_id = cpu_to_be64(strtoull(at + 1, &end, 16));
	if (end != at + 1 + 2 * sizeof(pin->image_id) || *end != '.')
		return false;
	pin->snap_id = strtoull(end + 1, &end, 10);
	return pin->snap_id && !*end;
}
