#include "client/cli/output_file.h"

#include "client/cli/meter.h"
#include "protocol/tensor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static const int ending_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE, SIGALRM,
                                     SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};

/* Changed only while those signals are held. */
static cli_output_file *unfinished;

static void remove_unfinished_and_end(int number)
{
    for (const cli_output_file *file = unfinished; file; file = file->next_unfinished)
        unlink(file->temporary);
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_ending_signals(void)
{
    for (size_t i = 0; i < LAD_COUNT_OF(ending_signals); i++) {
        struct sigaction action = {.sa_handler = remove_unfinished_and_end}, before;
        sigfillset(&action.sa_mask);
        if (sigaction(ending_signals[i], NULL, &before) == 0 &&
            before.sa_handler != SIG_IGN) /* as by nohup */
            sigaction(ending_signals[i], &action, NULL);
    }
}

void cli_signals_hold(bool hold)
{
    static int depth;
    static sigset_t before;
    sigset_t ending;
    sigemptyset(&ending);
    for (size_t i = 0; i < LAD_COUNT_OF(ending_signals); i++)
        sigaddset(&ending, ending_signals[i]);
    if (hold && depth++ == 0)
        sigprocmask(SIG_BLOCK, &ending, &before);
    else if (!hold && --depth == 0)
        sigprocmask(SIG_SETMASK, &before, NULL);
}

static lad_status refuse(const cli_output_file *file, const char *cause, lad_error *err)
{
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "cannot write %s: %s", file->path, cause);
}

/* The path of `name` in the folder of `beside`. False, with errno, if that is too long. */
static bool sibling(const char *beside, const char *name, char path[PATH_MAX])
{
    const char *slash = strrchr(beside, '/');
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - beside) : 0, beside, name) < PATH_MAX;
}

static lad_status create_temporary(cli_output_file *file, int *fd, lad_error *err)
{
    cli_signals_hold(true);
    catch_ending_signals();
    *fd = sibling(file->place, ".linalg-XXXXXX", file->temporary) ? mkostemp(file->temporary, O_CLOEXEC) : -1;
    const int failure = errno;
    if (*fd >= 0) {
        file->next_unfinished = unfinished;
        unfinished = file;
    } else {
        file->temporary[0] = '\0';
    }
    cli_signals_hold(false);
    return *fd >= 0 ? LAD_OK : refuse(file, strerror(failure), err);
}

static void forget_temporary(cli_output_file *file)
{
    for (cli_output_file **link = &unfinished; *link; link = &(*link)->next_unfinished) {
        if (*link == file) {
            *link = file->next_unfinished;
            break;
        }
    }
    file->temporary[0] = '\0';
}

void cli_output_file_discard(cli_output_file *file)
{
    cli_signals_hold(true);
    if (file->temporary[0])
        unlink(file->temporary);
    forget_temporary(file);
    cli_signals_hold(false);
}

/* A file that exists keeps its permissions, and a link to it stays a link. */
static lad_status find_place(cli_output_file *file, lad_error *err)
{
    struct stat about;
    if (stat(file->path, &about) == 0) {
        if (!S_ISREG(about.st_mode))
            return refuse(file, "it is not a regular file", err);
        file->mode = about.st_mode & ACCESSPERMS;
        return access(file->path, W_OK) == 0 && realpath(file->path, file->place)
                   ? LAD_OK
                   : refuse(file, strerror(errno), err);
    }
    char here[PATH_MAX], folder[PATH_MAX];
    if (errno != ENOENT || !sibling(file->path, ".", here) || !realpath(here, folder))
        return refuse(file, strerror(errno), err);
    if (lstat(file->path, &about) == 0)
        return refuse(file, "it is a link to a file that does not exist", err);
    const char *slash = strrchr(file->path, '/');
    if (snprintf(file->place, PATH_MAX, "%s/%s", folder, slash ? slash + 1 : file->path) >= PATH_MAX)
        return refuse(file, strerror(ENAMETOOLONG), err);
    const mode_t mask = umask(0);
    umask(mask);
    file->mode = DEFFILEMODE & ~mask;
    return LAD_OK;
}

lad_status cli_output_file_probe(cli_output_file *file, const char *path, lad_error *err)
{
    file->path = path;
    LAD_TRY(lad_format_of_output(path, &file->format, &file->gzipped, err));
    LAD_TRY(find_place(file, err));
    int fd;
    LAD_TRY(create_temporary(file, &fd, err));
    close(fd);
    cli_output_file_discard(file);
    return LAD_OK;
}

typedef struct sink {
    int fd;
    gzFile packer; /* with a descriptor of its own, so that `fd` can be synced after it closes */
    cli_reading progress;
} sink;

static ssize_t write_to_sink(void *cookie, const char *data, size_t size)
{
    sink *self = cookie;
    size_t done = 0;
    while (done < size) {
        const size_t step = size - done < CLI_METER_STEP_BYTES ? size - done : CLI_METER_STEP_BYTES;
        const ssize_t written = self->packer ? (ssize_t)gzfwrite(data + done, 1, step, self->packer)
                                             : write(self->fd, data + done, step);
        if (written <= 0)
            break;
        done += (size_t)written;
        self->progress.bytes += written;
        cli_meter_show(self->progress);
    }
    return (ssize_t)done;
}

static int close_sink(void *cookie)
{
    const sink *self = cookie;
    return !self->packer || gzclose(self->packer) == Z_OK ? 0 : EOF;
}

static FILE *open_stream(sink *self, bool gzipped)
{
    if (gzipped) {
        const int own = dup(self->fd);
        if (own < 0)
            return NULL;
        if (!(self->packer = gzdopen(own, "wb"))) {
            close(own);
            return NULL;
        }
    }
    FILE *stream =
        fopencookie(self, "w", (cookie_io_functions_t){.write = write_to_sink, .close = close_sink});
    if (!stream)
        close_sink(self);
    return stream;
}

/* Gives 0 or an errno. */
static int fill(int fd, const cli_output_file *file, const lad_array *array)
{
    const int64_t total = file->format == LAD_FORMAT_NPY ? (int64_t)lad_tensor_size(&array->tensor) : 0;
    sink into = {.fd = fd, .progress = {.phase = "writing", .total = total}};
    FILE *stream = open_stream(&into, file->gzipped);
    if (!stream)
        return errno;
    lad_format_write(file->format, array, stream);
    const bool failed = ferror(stream);
    if (fclose(stream) != 0 || failed || fsync(fd) != 0)
        return errno ? errno : EIO;
    fchmod(fd, file->mode); /* Some file systems have no modes. */
    return 0;
}

lad_status cli_output_file_write(cli_output_file *file, const lad_array *array, lad_error *err)
{
    int fd;
    LAD_TRY(create_temporary(file, &fd, err));
    const int failure = fill(fd, file, array);
    cli_meter_clear();
    close(fd);
    return failure ? refuse(file, strerror(failure), err) : LAD_OK;
}

/* Makes a rename outlast a power cut, where the file system allows that. */
static void sync_folder_of(const char *path)
{
    char folder[PATH_MAX];
    const int fd = sibling(path, ".", folder) ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

lad_status cli_output_file_commit(cli_output_file *file, lad_error *err)
{
    cli_signals_hold(true);
    const int failure = rename(file->temporary, file->place) == 0 ? 0 : errno;
    if (!failure)
        forget_temporary(file);
    cli_signals_hold(false);
    if (failure)
        return refuse(file, strerror(failure), err);
    sync_folder_of(file->place);
    return LAD_OK;
}
