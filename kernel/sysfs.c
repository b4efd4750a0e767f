// SPDX-License-Identifier: GPL-2.0
#include "device.h"
#include "sysfs.h"

static const char *state_name(struct urbd_device *dev)
{
	if (dev->removed)
		return "removed";
	if (urbd_device_channel(dev))
		return "attached";
	return dev->mode == URBD_SERVING ? "waiting" : "failing";
}

/* clang-format off */
#define URBD_ATTR(field, format, value)					\
static ssize_t field##_show(struct device *device,			\
			    struct device_attribute *attr, char *text)	\
{									\
	struct urbd_device *dev = dev_to_disk(device)->private_data;	\
	ssize_t len;							\
									\
	spin_lock(&dev->lock);						\
	len = sysfs_emit(text, format "\n", value);			\
	spin_unlock(&dev->lock);					\
	return len;							\
}									\
static DEVICE_ATTR_RO(field)
/* clang-format on */

URBD_ATTR(pool, "%s", dev->pool);
URBD_ATTR(namespace, "%s", dev->namespace);
URBD_ATTR(name, "%s", dev->name);
URBD_ATTR(snap, "%s", dev->snap);
URBD_ATTR(store_uuid, "%pUb", &dev->identity.store);
URBD_ATTR(image_uuid, "%pUb", &dev->identity.image);
URBD_ATTR(object_size, "%u", 1U << dev->identity.layout.order);
URBD_ATTR(stripe_unit, "%u", dev->identity.layout.stripe_unit);
URBD_ATTR(stripe_count, "%u", dev->identity.layout.stripe_count);
URBD_ATTR(read_only, "%d", dev->identity.read_only);
URBD_ATTR(timeout, "%u", dev->timeout);
URBD_ATTR(state, "%s", state_name(dev));

static struct attribute *attributes[] = {
	&dev_attr_pool.attr,
	&dev_attr_namespace.attr,
	&dev_attr_name.attr,
	&dev_attr_snap.attr,
	&dev_attr_store_uuid.attr,
	&dev_attr_image_uuid.attr,
	&dev_attr_object_size.attr,
	&dev_attr_stripe_unit.attr,
	&dev_attr_stripe_count.attr,
	&dev_attr_read_only.attr,
	&dev_attr_timeout.attr,
	&dev_attr_state.attr,
	NULL,
};

static const struct attribute_group group = {
	.name = KBUILD_MODNAME,
	.attrs = attributes,
};

const struct attribute_group *urbd_sysfs_groups[] = { &group, NULL };
