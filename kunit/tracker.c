// SPDX-License-Identifier: GPL-2.0
#include "../kernel/tracker.c"

#include <linux/sizes.h>

#include "random.h"

static const struct urbd_layout small_objects = { 12, SZ_4K, 1 };

static struct urbd_tracker *new_tracker(struct kunit *test,
					const struct urbd_layout *layout)
{
	struct urbd_tracker *tracker =
		kunit_kzalloc(test, sizeof(*tracker), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, tracker);
	urbd_tracker_init(tracker, layout);
	return tracker;
}

static void add(struct urbd_tracker *tracker, struct urbd_command *command,
		u16 op, u64 offset, u32 length)
{
	*command = (struct urbd_command){ offset, length, op };
	urbd_tracker_add(tracker, command);
}

/* Does what the channel would. */
static struct urbd_piece *send(struct urbd_tracker *tracker)
{
	struct urbd_piece *piece = urbd_tracker_next(tracker);

	if (piece) {
		piece->request.ticket.sequence++;
		piece->state = URBD_PIECE_SENT;
		urbd_tracker_issue(tracker, piece);
	}
	return piece;
}

static struct urbd_command *finish(struct kunit *test,
				   struct urbd_tracker *tracker,
				   struct urbd_piece *piece,
				   blk_status_t status)
{
	KUNIT_ASSERT_NOT_NULL(test, piece);
	KUNIT_ASSERT_PTR_EQ(test,
			    urbd_tracker_claim(tracker, &piece->request.ticket),
			    piece);
	return urbd_tracker_advance(tracker, piece, piece->left, status);
}

static void
the_last_piece_ends_a_command_with_its_first_error(struct kunit *test)
{
	struct urbd_tracker *tracker = new_tracker(test, &small_objects);
	struct urbd_command command;
	struct urbd_piece *pieces[3];

	add(tracker, &command, URBD_OP_WRITE, 512, SZ_8K);
	for (int i = 0; i < 3; i++)
		pieces[i] = send(tracker);
	KUNIT_EXPECT_NULL(test, send(tracker));
	KUNIT_EXPECT_NULL(test,
			  finish(test, tracker, pieces[2], BLK_STS_NOSPC));
	KUNIT_EXPECT_NULL(test,
			  finish(test, tracker, pieces[0], BLK_STS_IOERR));
	KUNIT_EXPECT_PTR_EQ(test, finish(test, tracker, pieces[1], BLK_STS_OK),
			    &command);
	KUNIT_EXPECT_TRUE(test, command.status == BLK_STS_NOSPC);
}

static void a_flush_is_one_empty_piece(struct kunit *test)
{
	struct urbd_tracker *tracker = new_tracker(test, &small_objects);
	struct urbd_command command;

	add(tracker, &command, URBD_OP_FLUSH, 0, 0);
	KUNIT_EXPECT_PTR_EQ(test,
			    finish(test, tracker, send(tracker), BLK_STS_OK),
			    &command);
	KUNIT_EXPECT_NULL(test, send(tracker));
}

static void only_a_sent_piece_is_claimed_and_only_once(struct kunit *test)
{
	struct urbd_tracker *tracker = new_tracker(test, &small_objects);
	struct urbd_command command;
	struct urbd_ticket ticket;
	struct urbd_piece *piece;

	add(tracker, &command, URBD_OP_READ, 0, 512);
	piece = send(tracker);
	ticket = piece->request.ticket;
	ticket.sequence++;
	KUNIT_EXPECT_NULL(test, urbd_tracker_claim(tracker, &ticket));
	ticket.sequence--;
	ticket.tag += URBD_PIECES;
	KUNIT_EXPECT_NULL(test, urbd_tracker_claim(tracker, &ticket));
	ticket.tag -= URBD_PIECES;

	for (piece->state = URBD_PIECE_IDLE; piece->state != URBD_PIECE_SENT;
	     piece->state++)
		KUNIT_ASSERT_NULL(test, urbd_tracker_claim(tracker, &ticket));
	KUNIT_EXPECT_PTR_EQ(test, urbd_tracker_claim(tracker, &ticket), piece);
	KUNIT_EXPECT_NULL(test, urbd_tracker_claim(tracker, &ticket));
}

static void
a_rewind_repeats_only_what_is_unfinished_in_order(struct kunit *test)
{
	struct urbd_tracker *tracker = new_tracker(test, &small_objects);
	static const u64 again[] = { 0, 2, 3, 9 };
	struct urbd_command older, newer;
	struct urbd_piece *pieces[3];

	add(tracker, &older, URBD_OP_WRITE, 0, SZ_16K);
	add(tracker, &newer, URBD_OP_WRITE, 9 * SZ_4K, 512);
	for (int i = 0; i < 3; i++)
		pieces[i] = send(tracker);
	finish(test, tracker, pieces[1], BLK_STS_OK);
	urbd_tracker_next(tracker);

	urbd_tracker_rewind(tracker);
	KUNIT_EXPECT_NULL(
		test, urbd_tracker_claim(tracker, &pieces[0]->request.ticket));
	for (size_t i = 0; i < ARRAY_SIZE(again); i++)
		KUNIT_EXPECT_EQ(test, (u64)send(tracker)->request.object,
				again[i]);
	KUNIT_EXPECT_NULL(test, send(tracker));
}

static void aborted_pieces_stay_out_and_never_go_again(struct kunit *test)
{
	struct urbd_tracker *tracker = new_tracker(test, &small_objects);
	struct urbd_command cut, uncut;
	struct urbd_piece *piece;
	LIST_HEAD(aborted);

	add(tracker, &cut, URBD_OP_WRITE, 0, SZ_8K);
	add(tracker, &uncut, URBD_OP_WRITE, 0, SZ_8K);
	piece = send(tracker);
	send(tracker);
	urbd_tracker_next(tracker);

	urbd_tracker_abort(tracker, &aborted);
	KUNIT_EXPECT_PTR_EQ(test, aborted.next, &cut.link);
	KUNIT_EXPECT_PTR_EQ(test, aborted.prev, &uncut.link);
	KUNIT_EXPECT_NULL(test, finish(test, tracker, piece, BLK_STS_OK));
	KUNIT_EXPECT_TRUE(test, list_is_singular(&tracker->issued));
	urbd_tracker_rewind(tracker);
	KUNIT_EXPECT_NULL(test, send(tracker));
}

#define SECTORS 1024
#define COMMANDS 4

/* Commands side by side, and how often each sector was completed. */
struct model {
	struct urbd_command commands[COMMANDS];
	u8 completed[COMMANDS * SECTORS];
	u32 ended;
};

static void complete_some(struct kunit *test, struct urbd_tracker *tracker,
			  struct model *model, struct urbd_piece *piece)
{
	const struct urbd_layout *layout = &tracker->layout;
	const struct urbd_request *request = &piece->request;
	const bool data = urbd_op_has_data(request->op);
	u32 bytes = piece->left;
	struct urbd_command *ended;

	if (data && !urbd_random_below(test, 4))
		bytes = 512 * (1 + urbd_random_below(test, bytes / 512));
	if (data)
		KUNIT_ASSERT_EQ(test,
				urbd_stripe_offset(layout, request->object,
						   request->offset),
				piece->command->offset + piece->position);
	for (u32 at = request->offset; at < request->offset + bytes;
	     at += 512) {
		const u64 byte = urbd_stripe_offset(
			layout, request->object + (at >> layout->order),
			at % (1U << layout->order));

		KUNIT_ASSERT_LT(test, byte / 512, COMMANDS * SECTORS);
		model->completed[byte / 512]++;
	}
	ended = urbd_tracker_advance(tracker, piece, bytes, BLK_STS_OK);
	if (!ended)
		return;
	model->ended++;
	KUNIT_ASSERT_NULL(
		test,
		memchr_inv(&model->completed[ended->offset / 512], 1, SECTORS));
}

static void take_step(struct kunit *test, struct urbd_tracker *tracker,
		      struct model *model)
{
	const u32 choice = urbd_random_below(test, 2000);
	struct urbd_piece *piece;

	if (!choice) {
		urbd_tracker_rewind(tracker);
	} else if (choice < 1200) {
		send(tracker);
	} else if (!list_empty(&tracker->issued)) {
		piece = list_entry(choice % 2 ? tracker->issued.next :
						tracker->issued.prev,
				   struct urbd_piece, link);
		KUNIT_ASSERT_NOT_NULL(
			test,
			urbd_tracker_claim(tracker, &piece->request.ticket));
		complete_some(test, tracker, model, piece);
	}
}

static void every_sector_is_completed_exactly_once(struct kunit *test)
{
	struct model *model = kunit_kzalloc(test, sizeof(*model), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, model);
	for (int round = 0; round < 40; round++) {
		const struct urbd_layout layout = urbd_random_layout(test);
		struct urbd_tracker *tracker = new_tracker(test, &layout);

		memset(model, 0, sizeof(*model));
		for (u32 i = 0; i < COMMANDS; i++)
			add(tracker, &model->commands[i],
			    urbd_random_below(test, URBD_OP_ZERO + 1),
			    i * SECTORS * 512, SECTORS * 512);
		for (u32 steps = 0; model->ended < COMMANDS; steps++) {
			KUNIT_ASSERT_LT(test, steps, 1000000);
			take_step(test, tracker, model);
		}
		KUNIT_ASSERT_NULL(test, send(tracker));
		KUNIT_ASSERT_TRUE(test, list_empty(&tracker->issued));
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(the_last_piece_ends_a_command_with_its_first_error),
	KUNIT_CASE(a_flush_is_one_empty_piece),
	KUNIT_CASE(only_a_sent_piece_is_claimed_and_only_once),
	KUNIT_CASE(a_rewind_repeats_only_what_is_unfinished_in_order),
	KUNIT_CASE(aborted_pieces_stay_out_and_never_go_again),
	KUNIT_CASE(every_sector_is_completed_exactly_once),
	{},
};

static struct kunit_suite tracker_suite = {
	.name = "urbd_tracker",
	.init = urbd_random_init,
	.test_cases = cases,
};

kunit_test_suite(tracker_suite);
