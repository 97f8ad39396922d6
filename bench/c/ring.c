// A bare io_uring client on raw system calls, as the limit for a driver on one thread.
//
// It keeps a read standing on each connection, checks each reply, and answers each
// read with one write that fills the window again. It has no timeouts, no queues and
// no statistics, and reads no clock. It needs Linux 6.1.
#include "client.h"

#include <arpa/inet.h>
#include <linux/io_uring.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ID_SIZE = 2, REQUEST_SIZE = 12, REPLY_SIZE = 9 + 2 * REGISTERS, MAX_DEPTH = 64, MAX_DEVICES = 256 };

static const uint8_t request[REQUEST_SIZE] = { 0, 0, 0, 0, 0, 6, 1, 3, 0, 0, 0, REGISTERS };
static const uint8_t reply[REPLY_SIZE] = { 0, 0, 0, 0, 0, REPLY_SIZE - 6, 1, 3, 2 * REGISTERS, 0, 0, 0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0, 7, 0, 8, 0, 9 };

struct device {
	int fd;
	int received; // bytes in `in`
	long unsent;
	uint16_t next_id, awaited_id;
	uint8_t out[MAX_DEPTH * REQUEST_SIZE], in[MAX_DEPTH * REPLY_SIZE];
};

static struct device devices[MAX_DEVICES];
static int count, depth;

static struct {
	int fd;
	struct io_uring_sqe *entries;
	const struct io_uring_cqe *completions;
	unsigned *sq_tail, *cq_head, *cq_tail;
	unsigned sq_mask, cq_mask, queued;
} ring;

static void *map_ring(size_t size, off_t offset)
{
	void *at = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, ring.fd, offset);
	require(at != MAP_FAILED, "map the ring");
	return at;
}

static void open_ring(void)
{
	struct io_uring_params p = { .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN };
	require((ring.fd = syscall(SYS_io_uring_setup, 2 * MAX_DEVICES, &p)) >= 0, "io_uring_setup");
	char *sq = map_ring(p.sq_off.array + p.sq_entries * sizeof(unsigned), IORING_OFF_SQ_RING);
	char *cq = map_ring(p.cq_off.cqes + p.cq_entries * sizeof *ring.completions, IORING_OFF_CQ_RING);
	ring.entries = map_ring(p.sq_entries * sizeof *ring.entries, IORING_OFF_SQES);
	ring.completions = (struct io_uring_cqe *)(cq + p.cq_off.cqes);
	ring.sq_tail = (unsigned *)(sq + p.sq_off.tail);
	ring.cq_head = (unsigned *)(cq + p.cq_off.head);
	ring.cq_tail = (unsigned *)(cq + p.cq_off.tail);
	ring.sq_mask = p.sq_entries - 1;
	ring.cq_mask = p.cq_entries - 1;
	for (unsigned i = 0; i < p.sq_entries; i++)
		((unsigned *)(sq + p.sq_off.array))[i] = i;
}

static void queue(struct io_uring_sqe entry)
{
	ring.entries[(*ring.sq_tail + ring.queued++) & ring.sq_mask] = entry;
}

static void submit_and_wait(void)
{
	__atomic_store_n(ring.sq_tail, *ring.sq_tail + ring.queued, __ATOMIC_RELEASE);
	long submitted = syscall(SYS_io_uring_enter, ring.fd, ring.queued, 1, IORING_ENTER_GETEVENTS, NULL, 0);
	require(submitted == ring.queued, "io_uring_enter");
	ring.queued = 0;
}

// A read waits for input before it tries, since there is none just after a request.
static void start_read(struct device *d)
{
	queue((struct io_uring_sqe){
		.opcode = IORING_OP_RECV, .ioprio = IORING_RECVSEND_POLL_FIRST, .fd = d->fd,
		.addr = (uintptr_t)(d->in + d->received), .len = sizeof d->in - d->received, .user_data = (uintptr_t)d });
}

// A write has a completion only if it fails or is short.
static void fill_window(struct device *d)
{
	uint8_t *end = d->out;
	for (; d->unsent > 0 && (uint16_t)(d->next_id - d->awaited_id) < depth; d->unsent--, end += REQUEST_SIZE) {
		uint16_t id = htons(d->next_id++);
		memcpy(end, request, REQUEST_SIZE);
		memcpy(end, &id, ID_SIZE);
	}
	if (end > d->out)
		queue((struct io_uring_sqe){
			.opcode = IORING_OP_SEND, .flags = IOSQE_CQE_SKIP_SUCCESS, .fd = d->fd,
			.addr = (uintptr_t)d->out, .len = end - d->out, .msg_flags = MSG_WAITALL });
}

// take_replies returns how many whole replies a read has brought.
static int take_replies(const struct io_uring_cqe *c)
{
	struct device *d = (struct device *)(uintptr_t)c->user_data;
	errno = c->res < 0 ? -c->res : 0;
	require(d && c->res > 0, "send or receive");
	int replies = (d->received += c->res) / REPLY_SIZE;
	const uint8_t *at = d->in;
	for (int i = 0; i < replies; i++, at += REPLY_SIZE)
		require((at[0] << 8 | at[1]) == d->awaited_id++ && !memcmp(at + ID_SIZE, reply + ID_SIZE, REPLY_SIZE - ID_SIZE), "check a reply");
	memmove(d->in, at, d->received %= REPLY_SIZE);
	fill_window(d);
	if (d->awaited_id != d->next_id)
		start_read(d);
	return replies;
}

static void run(long n)
{
	for (int i = 0; i < count && i < n; i++) {
		devices[i].unsent = share(n, count, i);
		fill_window(&devices[i]);
		start_read(&devices[i]);
	}
	while (n > 0) {
		submit_and_wait();
		unsigned head = *ring.cq_head, tail = __atomic_load_n(ring.cq_tail, __ATOMIC_ACQUIRE);
		for (; head != tail; head++)
			n -= take_replies(&ring.completions[head & ring.cq_mask]);
		__atomic_store_n(ring.cq_head, head, __ATOMIC_RELEASE);
	}
}

int main(int argc, char **argv)
{
	require(argc == 4 && (count = atoi(argv[2])) <= MAX_DEVICES && (depth = atoi(argv[3])) <= MAX_DEPTH, "read the arguments");
	struct sockaddr_in to = { .sin_family = AF_INET, .sin_port = htons(atoi(argv[1])), .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	for (int i = 0; i < count; i++) {
		const int on = 1, fd = devices[i].fd = socket(AF_INET, SOCK_STREAM, 0);
		require(fd >= 0 && !setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) && !connect(fd, (struct sockaddr *)&to, sizeof to), "connect");
	}
	open_ring();
	take_turns(run);
	return 0;
}
