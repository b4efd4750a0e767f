// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "migration/chunks.h"
#include "migration/fill.h"

#define WRITTEN_KEY "written"
#define BATCH_RUNS 32
#define BATCH_BYTES (64 * MiB)

/* Chunks that are next to each other. */
struct run {
	u64 first, end;
	bool discarded; /* a request zeroes them, so the source is not needed */
};

/* What one flush and one commit cover. */
struct batch {
	struct run runs[BATCH_RUNS];
	u32 count, next;
	bool for_writes;
	u64 position; /* in the next run */
	u64 bytes;
	struct io io;
	struct chunks after;
};

struct filler {
	struct detour detour;
	struct image *image;
	struct tether *tether; /* NULL once nothing needs it */
	struct chunks chunks;
	bool written;
	bool ended;
	u32 errands;
	struct list writes; /* that wait for a batch */
	const struct fill_all *all;
	struct task advance;
	bool busy;
	struct batch batch;
	u64 known_from, known_to; /* the source's last run */
	bool known_hole;
	struct error error;
	void *buffer;
};

/* A request that cannot go straight to the layers. */
struct errand {
	struct filler *filler;
	struct io *io;
	u64 at;
	u64 passed;
	struct io part;
	struct list link;
};

struct marking {
	struct change change;
	struct filler *filler;
};

static void wake(struct filler *filler)
{
	sched_defer(filler->image->catalog->sched, &filler->advance);
}

static void submit_locally(struct filler *filler, struct io *io, u64 at)
{
	const u32 order = filler->image->head.info.storage.order;

	image_configure(filler->image);
	io->csum_type = filler->image->csum_type;
	io->object = at >> order;
	io->offset = at % (1ULL << order);
	array_submit(face_volume(&filler->image->head), io);
}

/* The chunks that a range touches. */
static struct run span(const struct filler *filler, u64 at, u64 length)
{
	const u32 shift = filler->chunks.shift;

	return (struct run){ .first = at >> shift,
			     .end = ((at + length - 1) >> shift) + 1 };
}

static bool is_filled(const struct filler *filler, u64 at, u64 length)
{
	const struct run run = span(filler, at, length);

	return !filler->chunks.missing ||
	       (chunk_is_filled(&filler->chunks, run.first) &&
		chunks_run_end(&filler->chunks, run.first, run.end) == run.end);
}

static u64 start_of(const struct filler *filler, u64 chunk)
{
	return MIN(chunk << filler->chunks.shift,
		   filler->image->head.info.size);
}

static struct io *end_errand(struct errand *errand)
{
	struct io *io = errand->io;

	errand->filler->errands--;
	wake(errand->filler);
	free(errand);
	return io;
}

static void read_part(struct errand *errand);

static void part_read(struct io *part, int err)
{
	struct errand *errand = container_of(part, struct errand, part);
	struct io *io = errand->io;

	errand->passed += part->length;
	io->run = part->run;
	if (!err && io->op == IO_READ && errand->passed < io->length)
		read_part(errand);
	else
		io->done(end_errand(errand), err);
}

static void read_part(struct errand *errand)
{
	struct filler *filler = errand->filler;
	const struct io *io = errand->io;
	const u64 at = errand->at + errand->passed;
	const u64 left = io->length - errand->passed;
	const struct run run = span(filler, at, left);
	const u64 end = chunks_run_end(&filler->chunks, run.first, run.end);

	errand->part = (struct io){
		.op = io->op,
		.length = MIN(left, (end << filler->chunks.shift) - at),
		.buf = io->op == IO_READ ? (u8 *)io->buf + errand->passed :
					   NULL,
		.done = part_read,
	};
	if (chunk_is_filled(&filler->chunks, run.first))
		submit_locally(filler, &errand->part, at);
	else
		tether_submit(filler->tether, &errand->part, at);
}

static void submit(struct detour *detour, struct io *io, u64 at)
{
	struct filler *filler = container_of(detour, struct filler, detour);
	const bool writes = io->op == IO_WRITE || io->op == IO_ZERO;
	struct errand *errand;

	if (io->op == IO_FLUSH || ((!writes || filler->written) &&
				   is_filled(filler, at, io->length))) {
		array_submit(face_volume(&filler->image->head), io);
		return;
	}
	errand = xzalloc(sizeof(*errand));
	*errand = (struct errand){ .filler = filler, .io = io, .at = at };
	filler->errands++;
	if (writes) {
		list_add_tail(&filler->writes, &errand->link);
		wake(filler);
	} else {
		read_part(errand);
	}
}

static void end_all(struct filler *filler, int err)
{
	const struct fill_all *all = filler->all;

	filler->all = NULL;
	all->done(all->arg, err);
}

/* Without a @run to blame, it fails them all. */
static void fail_writes(struct filler *filler, const struct run *run, int err)
{
	struct errand *errand, *next;
	struct list failed;

	list_init(&failed);
	list_for_each_entry_safe(errand, next, &filler->writes, link) {
		const struct run own =
			span(filler, errand->at, errand->io->length);

		if (run && (own.end <= run->first || own.first >= run->end))
			continue;
		list_del(&errand->link);
		list_add_tail(&failed, &errand->link);
	}
	while ((errand = list_pop(&failed, struct errand, link))) {
		struct io *io = end_errand(errand);

		io->done(io, err);
	}
}

static void end_batch(struct filler *filler, int err)
{
	const struct batch *batch = &filler->batch;
	const char *trouble = filler_trouble(filler);

	filler->busy = false;
	wake(filler);
	if (err && batch->for_writes)
		fail_writes(filler,
			    batch->next < batch->count ?
				    &batch->runs[batch->next] :
				    NULL,
			    err);
	else if (err && *trouble)
		end_all(filler, fail(filler->all->error, err, "%s", trouble));
	else if (err)
		end_all(filler,
			fail(filler->all->error, err,
			     "cannot fill '%s': %s; see 'urbd df' and 'urbd health'",
			     filler->image->spec, strerror(-err)));
}

static void marked(void *arg, int err)
{
	struct filler *filler = arg;
	struct batch *batch = &filler->batch;

	if (err) {
		free(batch->after.bits);
	} else {
		free(filler->chunks.bits);
		filler->chunks = batch->after;
		filler->written |= batch->for_writes;
		filler->detour.whole = !filler->chunks.missing;
	}
	end_batch(filler, err);
}

static void mark(struct change *change)
{
	struct filler *filler =
		container_of(change, struct marking, change)->filler;
	struct txn *txn;

	if (filler->ended) {
		change_finish(change, 0);
		return;
	}
	txn = txn_begin();
	chunks_put(&filler->batch.after, &filler->chunks, change, txn);
	if (filler->batch.for_writes)
		change_set_note(change, txn,
				image_shelf(filler->image->head.info.uuid,
					    NOTE_MIGRATION),
				WRITTEN_KEY, "");
	change_commit(change, txn, change_finish);
}

static void flushed(struct io *io, int err)
{
	struct filler *filler = container_of(io, struct filler, batch.io);
	struct batch *batch = &filler->batch;
	struct marking *marking;

	if (err) {
		end_batch(filler, err);
		return;
	}
	batch->after = chunks_copy(&filler->chunks);
	for (u32 i = 0; i < batch->count; i++)
		chunks_mark(&batch->after, batch->runs[i].first,
			    batch->runs[i].end);
	marking = change_new(sizeof(*marking), mark, &filler->error, marked,
			     filler);
	marking->filler = filler;
	change_submit_for(filler->image, &marking->change);
}

static void copy_on(struct filler *filler);

static void copied(struct io *io, int err)
{
	struct filler *filler = container_of(io, struct filler, batch.io);
	struct batch *batch = &filler->batch;

	if (err) {
		end_batch(filler, err);
		return;
	}
	if (io->op == IO_READ) {
		io->op = IO_WRITE;
		io->csum_type = filler->image->csum_type;
		batch->bytes += io->length;
		submit_locally(filler, io, batch->position);
		return;
	}
	if (io->op == IO_EXTENT) {
		filler->known_from = batch->position;
		filler->known_to = batch->position + io->run.length;
		filler->known_hole = io->run.hole;
	} else {
		batch->position += io->length;
	}
	copy_on(filler);
}

static u32 percent_filled(const struct filler *filler)
{
	const struct chunks *chunks = &filler->chunks;

	return 99 * (chunks->count - chunks->missing) / chunks->count;
}

/* Writes must not wait for all of a long run. */
static void cut_short(struct filler *filler, struct run *run)
{
	const struct batch *batch = &filler->batch;
	const u64 reached =
		DIV_ROUND_UP(batch->position, 1ULL << filler->chunks.shift);

	if (!batch->for_writes && filler->all && reached > run->first &&
	    (batch->bytes >= BATCH_BYTES || !list_empty(&filler->writes) ||
	     filler->all->proceed(filler->all->arg, percent_filled(filler))))
		run->end = reached;
}

/* Gives false if it only skipped a hole, which an unfilled chunk has too. */
static bool copy_piece(struct filler *filler, const struct run *run)
{
	struct batch *batch = &filler->batch;
	const u64 at = batch->position, end = start_of(filler, run->end);
	struct io *io = &batch->io;

	*io = (struct io){ .buf = filler->buffer, .done = copied };
	if (run->discarded) {
		io->op = IO_ZERO;
		io->length = end - at;
		submit_locally(filler, io, at);
		return true;
	}
	if (at < filler->known_from || at >= filler->known_to) {
		io->op = IO_EXTENT;
		io->length = end - at;
	} else if (filler->known_hole) {
		batch->position = MIN(end, filler->known_to);
		return false;
	} else {
		io->op = IO_READ;
		io->length = MIN(end - at, IO_MAX_BYTES - at % IO_MAX_BYTES);
	}
	tether_submit(filler->tether, io, at);
	return true;
}

static void copy_on(struct filler *filler)
{
	struct batch *batch = &filler->batch;

	while (batch->next < batch->count) {
		struct run *run = &batch->runs[batch->next];

		cut_short(filler, run);
		if (batch->position < start_of(filler, run->end)) {
			if (copy_piece(filler, run))
				return;
		} else if (++batch->next < batch->count) {
			batch->position = start_of(filler, run[1].first);
		}
	}
	batch->io = (struct io){ .op = IO_FLUSH, .done = flushed };
	submit_locally(filler, &batch->io, 0);
}

static bool is_planned(const struct batch *batch, u64 first, u64 end)
{
	for (u32 i = 0; i < batch->count; i++) {
		if (first < batch->runs[i].end && end > batch->runs[i].first)
			return true;
	}
	return false;
}

/* What does not fit, or overlaps, is left for a later batch. */
static void plan_range(struct filler *filler, u64 first, u64 end,
		       bool discarded)
{
	struct batch *batch = &filler->batch;

	while (first < end && batch->count < BATCH_RUNS) {
		const u64 stop = chunks_run_end(&filler->chunks, first, end);

		if (!chunk_is_filled(&filler->chunks, first) &&
		    !is_planned(batch, first, stop))
			batch->runs[batch->count++] =
				(struct run){ first, stop, discarded };
		first = stop;
	}
}

static void plan_write(struct filler *filler, const struct errand *errand)
{
	const u64 end = errand->at + errand->io->length;
	const struct run run = span(filler, errand->at, errand->io->length);
	const u64 whole_first =
		run.first + (start_of(filler, run.first) < errand->at);
	const u64 whole_end = run.end - (start_of(filler, run.end) > end);

	if (errand->io->op != IO_ZERO || whole_first >= whole_end) {
		plan_range(filler, run.first, run.end, false);
		return;
	}
	plan_range(filler, run.first, whole_first, false);
	plan_range(filler, whole_first, whole_end, true);
	plan_range(filler, whole_end, run.end, false);
}

static void begin_batch(struct filler *filler)
{
	struct batch *batch = &filler->batch;
	const struct errand *errand;

	*batch = (struct batch){ .for_writes = !list_empty(&filler->writes) };
	list_for_each_entry(errand, &filler->writes, link)
		plan_write(filler, errand);
	if (!batch->for_writes) {
		plan_range(filler, 0, filler->chunks.count, false);
		batch->count = 1;
	}
	batch->position = start_of(filler, batch->runs[0].first);
	filler->busy = true;
	copy_on(filler);
}

static void release_writes(struct filler *filler)
{
	struct errand *errand, *next;

	list_for_each_entry_safe(errand, next, &filler->writes, link) {
		if (!filler->written ||
		    !is_filled(filler, errand->at, errand->io->length))
			continue;
		list_del(&errand->link);
		array_submit(face_volume(&filler->image->head),
			     end_errand(errand));
	}
}

static void tidy(struct filler *filler)
{
	if (filler->busy || filler->errands ||
	    (filler->chunks.missing && !filler->ended))
		return;
	tether_free(filler->tether);
	filler->tether = NULL;
	if (!filler->ended)
		return;
	task_cancel(&filler->advance);
	free(filler->chunks.bits);
	free(filler->buffer);
	free(filler);
}

static void advance(struct task *task)
{
	struct filler *filler = container_of(task, struct filler, advance);
	const struct fill_all *all = filler->all;

	if (filler->busy)
		return;
	release_writes(filler);
	if (all) {
		const int err =
			filler->chunks.missing ?
				all->proceed(all->arg, percent_filled(filler)) :
				0;

		if (err || !filler->chunks.missing)
			end_all(filler, err);
	}
	if (filler->all || !list_empty(&filler->writes))
		begin_batch(filler);
	else
		tidy(filler);
}

struct filler *filler_new(struct image *image, struct tether *tether)
{
	struct filler *filler = xzalloc(sizeof(*filler));

	filler->image = image;
	filler->tether = tether;
	chunks_load(&filler->chunks, image);
	filler->written =
		note_find(image->catalog,
			  image_shelf(image->head.info.uuid, NOTE_MIGRATION),
			  WRITTEN_KEY);
	list_init(&filler->writes);
	filler->advance.run = advance;
	filler->buffer = xalloc_blocks(IO_MAX_BYTES / BLOCK_BYTES);
	filler->detour = (struct detour){ submit, !filler->chunks.missing };
	image->head.detour = &filler->detour;
	return filler;
}

void filler_end(struct filler *filler, struct image *image)
{
	if (image)
		image->head.detour = NULL;
	filler->ended = true;
	tidy(filler);
}

void filler_fill_all(struct filler *filler, const struct fill_all *all)
{
	filler->all = all;
	wake(filler);
}

bool filler_written(const struct filler *filler)
{
	return filler->written;
}

const char *filler_trouble(const struct filler *filler)
{
	return filler->tether ? tether_trouble(filler->tether) : "";
}
