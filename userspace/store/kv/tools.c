// SPDX-License-Identifier: GPL-2.0
#include "store/kv/db.h"
#include "store/kv/tools.h"

/*
 * With no merge operator, ldb stops reading the WAL at the first operand and
 * says nothing. It cannot load ours, so it gets one that joins the operands.
 */
void tools_write_options(FILE *file)
{
	fputs("[Version]\nrocksdb_version=7.8.3\noptions_file_version=1.1\n"
	      "[DBOptions]\n",
	      file);
	for (int i = 0; i < KV_TABLES; i++)
		fprintf(file,
			"[CFOptions \"%s\"]\n"
			"merge_operator={id=StringAppendOperator;delimiter=,}\n",
			db_family_names[i]);
}
