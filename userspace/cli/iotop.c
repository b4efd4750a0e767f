// SPDX-License-Identifier: GPL-2.0
/* The rates on a terminal's whole screen. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/rates.h"

/* The other screen, with no cursor and no wrapping of long lines. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME_REVERSED "\033[H\033[7m"
#define PLAIN "\033[m"
#define CLEAR_LINE "\033[K"
#define CLEAR_REST "\033[J"
#define LEFT_KEY "\033[D"
#define RIGHT_KEY "\033[C"

#define COLUMN 12
#define USUAL_LINES 24

struct screen {
	struct rates *rates;
	enum metric order;
	int signals;
	bool quit;
};

static void draw_titles(const struct screen *screen)
{
	static const char *const titles[METRICS] = {
		"WRITES OPS", "READS OPS", "WRITE BYTES",
		"READ BYTES", "WRITE LAT", "READ LAT",
	};

	fputs(HOME_REVERSED, stdout);
	for (u32 metric = 0; metric < METRICS; metric++)
		printf("%*s%s ", COLUMN - (int)strlen(titles[metric]),
		       metric == screen->order ? ">" : "", titles[metric]);
	fputs("IMAGE" PLAIN CLEAR_LINE, stdout);
}

static void draw(const struct screen *screen)
{
	struct winsize size = { 0 };
	json_object *row;
	size_t lines;

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	lines = size.ws_row ?: USUAL_LINES;
	rates_sort(screen->rates, screen->order);
	draw_titles(screen);
	for (size_t i = 0;
	     i + 1 < lines && (row = json_item(screen->rates->rows, i)); i++) {
		char *name = rate_name(screen->rates, row);

		putchar('\n');
		for (int metric = 0; metric < METRICS; metric++)
			printf("%*s ", COLUMN, rate_text(row, metric).text);
		printf("%s" CLEAR_LINE, name);
		free(name);
	}
	fputs(CLEAR_REST, stdout);
	fflush(stdout);
}

static void take_keys(struct screen *screen)
{
	char keys[64] = "";

	screen->quit = read(STDIN_FILENO, keys, sizeof(keys) - 1) <= 0;
	for (const char *key = keys; *key; key++) {
		screen->quit |= *key == 'q' || *key == 'Q';
		if (*key == '<' || has_prefix(key, LEFT_KEY))
			screen->order -= screen->order > 0;
		if (*key == '>' || has_prefix(key, RIGHT_KEY))
			screen->order += screen->order < METRICS - 1;
	}
}

static s64 milliseconds(void)
{
	return (s64)(clock_now() / MSEC);
}

static void show_for_a_period(struct screen *screen)
{
	const s64 end = milliseconds() + RATES_PERIOD_MS;

	for (s64 left = RATES_PERIOD_MS; left > 0 && !screen->quit;
	     left = end - milliseconds()) {
		struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 },
					{ screen->signals, POLLIN, 0 } };

		draw(screen);
		poll(fds, ARRAY_SIZE(fds), (int)left);
		if (fds[0].revents)
			take_keys(screen);
		screen->quit |= fds[1].revents;
	}
}

static int show(struct screen *screen, struct error *error)
{
	int err = 0;

	fputs(ENTER, stdout);
	while (!err) {
		show_for_a_period(screen);
		if (screen->quit)
			break;
		err = rates_look(screen->rates, error);
	}
	fputs(LEAVE, stdout);
	fflush(stdout);
	return err;
}

/* A signal that would end the process does so once the terminal is restored. */
int run_iotop(struct rates *rates, struct error *error)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct screen screen = { .rates = rates };
	struct termios usual, raw;
	sigset_t held;
	int err;

	if (tcgetattr(STDIN_FILENO, &usual) || !isatty(STDOUT_FILENO))
		return fail(
			error, -ENOTTY,
			"iotop needs a terminal: use 'urbd perf image iostat'");
	sigemptyset(&held);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		sigaddset(&held, endings[i]);
	screen.signals = signalfd(-1, &held, SFD_CLOEXEC);
	if (screen.signals < 0)
		return fail(error, -errno, "cannot watch for signals: %s",
			    strerror(errno));
	sigprocmask(SIG_BLOCK, &held, NULL);
	raw = usual;
	raw.c_lflag &= ~(ICANON | ECHO);
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VSUSP] = _POSIX_VDISABLE;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	err = show(&screen, error);
	tcsetattr(STDIN_FILENO, TCSANOW, &usual);
	close(screen.signals);
	sigprocmask(SIG_UNBLOCK, &held, NULL);
	return err;
}
