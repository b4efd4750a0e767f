// SPDX-License-Identifier: GPL-2.0
/*
 * The input is a byte of choices, then bytes to XOR over the two copies of a
 * valid superblock. Whatever is accepted must be usable and write back.
 */
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/endian.h"
#include "device/label.h"
#include "store/super.h"
#include "tests/sim/sim.h"

#define CRC_OFFSET 16
#define CRC_END 20
#define FIELD_BYTES 152UL

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void disturb(struct dev *dev, u32 copy, const u8 *data, size_t size,
		    bool mend)
{
	u8 *block = xalloc_blocks(1);
	__le32 crc;

	dev_read(dev, block, BLOCK_BYTES, label_offset(copy));
	for (size_t i = copy; i < MIN(size, 2 * FIELD_BYTES); i += 2)
		block[FIELD_BYTES - 1 - i / 2] ^= data[i];
	crc = cpu_to_le32(crc32c(~0U, block + CRC_END, 512 - CRC_END));
	if (mend)
		memcpy(block + CRC_OFFSET, &crc, sizeof(crc));
	dev_write(dev, block, BLOCK_BYTES, label_offset(copy));
	free(block);
}

static void check_accepted(struct dev *dev, struct super *super)
{
	struct super again;
	struct error error;
	bool degraded;

	assert(super->size <= dev->size && super->data_offset < super->size);
	assert(super->log_offset < super->data_offset &&
	       super->log_size <= super->data_offset - super->log_offset);
	assert(super->table_offset > label_offset(LABEL_COPIES - 1) &&
	       super->table_offset < super->log_offset &&
	       super->table_size <=
		       (super->log_offset - super->table_offset) / 2);
	if (super->generation == INT64_MAX)
		return;
	if (super_write(dev, super) ||
	    super_read(dev, &again, &degraded, &error) || degraded ||
	    memcmp(super, &again, sizeof(again)) != 0)
		abort();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct super super;
	struct error error;
	struct dev *dev;
	struct sim sim;
	bool degraded;

	if (!size)
		return 0;
	sim_init(&sim, 0);
	dev = sim_dev_new(&sim, GiB);
	super_plan(&super, GiB, &error);
	memset(super.uuid, 0, sizeof(super.uuid));
	super_write(dev, &super);
	for (u32 copy = 0; copy < LABEL_COPIES; copy++)
		disturb(dev, copy, data + 1, size - 1, !(data[0] & 1 << copy));
	dev->size = STORE_MAX_SIZE >> (data[0] >> 2);
	if (!super_read(dev, &super, &degraded, &error))
		check_accepted(dev, &super);
	dev->ops->close(dev);
	return 0;
}
