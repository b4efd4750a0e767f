// SPDX-License-Identifier: GPL-2.0
/* Passes RocksDB's calls on to files.h and work.h. */
#include <cstring>
#include <rocksdb/env.h>

extern "C" {
#include "store/kv/env.h"
#include "store/kv/postpone.h"
}

using namespace rocksdb;
using std::string;
using std::unique_ptr;

/* The C interface's handle, which it defines but does not publish. */
struct rocksdb_env_t {
	Env *rep;
	bool is_default;
};

namespace
{

/*
 * Never NoSpace or a retryable error, on which RocksDB would try to recover,
 * nor Corruption, which fails its assertions.
 */
Status status(int err, const string &path)
{
	if (!err)
		return Status::OK();
	if (err == -EUCLEAN)
		return Status::IOError(path, ENV_DAMAGE);
	if (err == -ENOENT)
		return Status::PathNotFound(path);
	return Status::IOError(path, strerror(-err));
}

const char *leaf(const string &path)
{
	return path.c_str() + (path.rfind('/') + 1);
}

struct Reader : SequentialFile, RandomAccessFile {
	struct fs *const fs;
	fs_file *const file;
	const string path;
	uint64_t position = 0;

	Reader(struct fs *s, fs_file *f, const string &p)
		: fs(s), file(f), path(p)
	{
	}
	~Reader() override
	{
		fs_file_close(fs, file);
	}

	Status Read(uint64_t offset, size_t len, Slice *result,
		    char *buf) const override
	{
		const int err = fs_file_read(fs, file, offset, buf, &len);

		*result = Slice(buf, err ? 0 : len);
		return status(err, path);
	}
	/* Only for data blocks, so an error leaves no trace in RocksDB. */
	Status MultiRead(ReadRequest *requests, size_t count) override
	{
		std::vector<fs_read> reads(count);

		for (size_t i = 0; i < count; i++)
			reads[i] = { file, requests[i].offset,
				     requests[i].scratch, requests[i].len, 0 };
		read_or_postpone(fs, reads.data(), count);
		for (size_t i = 0; i < count; i++) {
			requests[i].result =
				Slice(requests[i].scratch,
				      reads[i].err ? 0 : reads[i].len);
			requests[i].status = status(reads[i].err, path);
		}
		return Status::OK();
	}
	Status Read(size_t len, Slice *result, char *buf) override
	{
		Status s = Read(position, len, result, buf);

		if (!s.ok())
			fs_lose_history(fs);
		position += result->size();
		return s;
	}
	Status Skip(uint64_t len) override
	{
		position += len;
		return Status::OK();
	}
	Status Prefetch(uint64_t, size_t) override
	{
		return Status::NotSupported(); /* so RocksDB reads ahead */
	}
};

struct Writer : WritableFile {
	fs_writer *const writer;
	const string path;

	Writer(fs_writer *w, const string &p) : writer(w), path(p)
	{
	}
	~Writer() override
	{
		fs_writer_close(writer);
	}

	using WritableFile::Append;
	Status Append(const Slice &data) override
	{
		return status(
			fs_writer_append(writer, data.data(), data.size()),
			path);
	}
	Status Flush() override
	{
		return Status::OK();
	}
	Status Sync() override
	{
		return status(fs_writer_sync(writer), path);
	}
	Status Close() override
	{
		return Sync();
	}
};

struct Folder : Directory {
	struct fs *const fs;

	explicit Folder(struct fs *s) : fs(s)
	{
	}
	Status Fsync() override
	{
		return status(fs_sync(fs), "file table");
	}
	Status Close() override
	{
		return Status::OK();
	}
};

struct Silence : Logger {
	Silence() : Logger(NUM_INFO_LOG_LEVELS)
	{
	}
	void Logv(const char *, va_list) override
	{
	}
	void Logv(InfoLogLevel, const char *, va_list) override
	{
	}
};

struct StoreEnv : Env {
	struct fs *const fs;
	work_queue *const flushes, *const compactions;

	StoreEnv(struct fs *s, work_queue *f, work_queue *c)
		: fs(s), flushes(f), compactions(c)
	{
	}

	template <class T> Status Open(const string &path, unique_ptr<T> *out)
	{
		fs_file *file;
		const int err = fs_file_open(fs, leaf(path), &file);

		if (!err)
			*out = std::make_unique<Reader>(fs, file, path);
		return status(err, path);
	}
	Status NewSequentialFile(const string &path,
				 unique_ptr<SequentialFile> *out,
				 const EnvOptions &) override
	{
		return Open(path, out);
	}
	Status NewRandomAccessFile(const string &path,
				   unique_ptr<RandomAccessFile> *out,
				   const EnvOptions &) override
	{
		return Open(path, out);
	}
	Status NewWritableFile(const string &path,
			       unique_ptr<WritableFile> *out,
			       const EnvOptions &) override
	{
		fs_writer *writer;

		/*
		 * Nothing reads these, and they would double the time to open.
		 */
		if (Slice(leaf(path)).starts_with("OPTIONS"))
			return Status::NotSupported();
		const int err = fs_writer_open(fs, leaf(path), &writer);

		if (!err)
			*out = std::make_unique<Writer>(writer, path);
		return status(err, path);
	}
	Status NewDirectory(const string &, unique_ptr<Directory> *out) override
	{
		*out = std::make_unique<Folder>(fs);
		return Status::OK();
	}
	Status NewLogger(const string &, std::shared_ptr<Logger> *out) override
	{
		*out = std::make_shared<Silence>();
		return Status::OK();
	}
	Status FileExists(const string &path) override
	{
		u64 size;

		return fs_size(fs, leaf(path), &size) ? Status::NotFound() :
							Status::OK();
	}
	Status GetFileSize(const string &path, uint64_t *out) override
	{
		u64 size = 0;
		const int err = fs_size(fs, leaf(path), &size);

		*out = size;
		return status(err, path);
	}
	static void AddName(void *names, const char *name, u64)
	{
		static_cast<std::vector<string> *>(names)->emplace_back(name);
	}
	Status GetChildren(const string &dir, std::vector<string> *out) override
	{
		out->clear();
		if (dir == ENV_FOLDER)
			fs_list(fs, AddName, out);
		return Status::OK();
	}
	Status DeleteFile(const string &path) override
	{
		return status(fs_remove(fs, leaf(path)), path);
	}
	Status RenameFile(const string &from, const string &to) override
	{
		return status(fs_rename(fs, leaf(from), leaf(to)), from);
	}
	Status GetAbsolutePath(const string &path, string *out) override
	{
		*out = path;
		return Status::OK();
	}

	work_queue *Queue(Priority priority) const
	{
		return priority == HIGH ? flushes : compactions;
	}
	void Schedule(void (*run)(void *), void *arg, Priority priority,
		      void *tag, void (*cancel)(void *)) override
	{
		work_add(Queue(priority), { run, cancel, arg, tag });
	}
	int UnSchedule(void *tag, Priority priority) override
	{
		return priority == BOTTOM ? 0 :
					    work_cancel(Queue(priority), tag);
	}
	int GetBackgroundThreads(Priority priority) override
	{
		return priority != BOTTOM;
	}
	uint64_t NowMicros() override
	{
		return Default()->NowMicros();
	}
	/* RocksDB pauses a second after a failure, though none here passes. */
	void SleepForMicroseconds(int micros) override
	{
		Default()->SleepForMicroseconds(MIN(micros, 1000));
	}

	/* clang-format off */
	/* There is one folder, the device is locked, and files have no dates. */
	Status CreateDir(const string &) override { return {}; }
	Status CreateDirIfMissing(const string &) override { return {}; }
	Status DeleteDir(const string &) override { return {}; }
	Status LockFile(const string &, FileLock **) override { return {}; }
	Status UnlockFile(FileLock *) override { return {}; }
	Status GetCurrentTime(int64_t *now) override { *now = 0; return {}; }
	string TimeToString(uint64_t) override { return {}; }
	Status GetFileModificationTime(const string &, uint64_t *) override
		{ return Status::NotSupported(); }
	Status GetTestDirectory(string *) override
		{ return Status::NotSupported(); }
	Status GetHostName(char *, uint64_t) override
		{ return Status::NotSupported(); }
	void StartThread(void (*run)(void *), void *arg) override
		{ Default()->StartThread(run, arg); }
	void SetBackgroundThreads(int, Priority) override {}
	void IncBackgroundThreadsIfNeeded(int, Priority) override {}
	/* clang-format on */
};

} // namespace

rocksdb_env_t *env_create(struct fs *fs, work_queue *flushes,
			  work_queue *compactions)
{
	return new rocksdb_env_t{ new StoreEnv(fs, flushes, compactions),
				  false };
}
