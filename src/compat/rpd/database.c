/* Opening and checking the file, and putting rows in it in batches. */
#include "compat/rpd/database.h"

#include "session/sys.h"
#include "util/report.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC "SQLite format 3"

/* A statement costs several times what a row does. */
#define ROWS_A_STATEMENT 64

/* How long to wait for a lock: as a program starts, and once there are rows that would be lost. */
#define BRIEF_PATIENCE_MS 500
#define PATIENCE_MS (10 * 60 * 1000)

bool ht_rpd_is_sqlite(const char *path)
{
    char start[sizeof MAGIC + 1];
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           ht_read_file(path, start, sizeof start) >= (long)sizeof MAGIC &&
           memcmp(start, MAGIC, sizeof MAGIC) == 0;
}

bool ht_rpd_check(struct ht_rpd *rpd, int result)
{
    if (result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE && !rpd->failed) {
        int error = sqlite3_system_errno(rpd->sql);
        bool from_system = error && (result == SQLITE_CANTOPEN || result == SQLITE_IOERR);

        ht_report("cannot use %s: %s", rpd->path,
                  from_system ? strerror(error) : sqlite3_errmsg(rpd->sql));
        rpd->failed = true;
    }
    return !rpd->failed;
}

static bool execute(struct ht_rpd *rpd, const char *statements)
{
    return !rpd->failed && ht_rpd_check(rpd, sqlite3_exec(rpd->sql, statements, NULL, NULL, NULL));
}

int64_t ht_rpd_number(struct ht_rpd *rpd, const char *query, int64_t otherwise)
{
    sqlite3_stmt *statement = NULL;

    if (!rpd->failed &&
        ht_rpd_check(rpd, sqlite3_prepare_v2(rpd->sql, query, -1, &statement, NULL)) &&
        ht_rpd_check(rpd, sqlite3_step(statement)) &&
        sqlite3_column_type(statement, 0) != SQLITE_NULL)
        otherwise = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return otherwise;
}

static bool connect_to(struct ht_rpd *rpd, int flags)
{
    /* SQLite gives meanings of its own to names such as ":memory:" and "file:x". */
    char *plain = ht_format("%s%s", rpd->path[0] == '/' ? "" : "./", rpd->path);
    int result = sqlite3_open_v2(plain, &rpd->sql, flags | SQLITE_OPEN_NOMUTEX, NULL);

    free(plain);
    return ht_rpd_check(rpd, result) &&
           ht_rpd_check(rpd, sqlite3_busy_timeout(rpd->sql, PATIENCE_MS));
}

static bool refuse(struct ht_rpd *rpd, const char *why)
{
    if (!rpd->failed)
        ht_report("%s %s", rpd->path, why);
    rpd->failed = true;
    return false;
}

static bool check_schema(struct ht_rpd *rpd, bool to_append)
{
    if (ht_rpd_number(rpd,
                      "SELECT count(*) FROM sqlite_master WHERE name IN"
                      " ('rocpd_metadata', 'rocpd_string', 'rocpd_api', 'rocpd_op')",
                      0) != 4)
        return refuse(rpd, to_append ? "is not an RPD database, and is left as it is"
                                     : "is neither a trace nor an RPD database");

    int64_t version =
        ht_rpd_number(rpd, "SELECT value FROM rocpd_metadata WHERE tag = 'schema_version'", 2);
    if (version > 3 || (version < 3 && to_append)) {
        char *why = ht_format("has RPD's schema %" PRId64 ", and hetrace %s", version,
                              to_append ? "adds only to schema 3" : "reads 2 and 3");

        refuse(rpd, why);
        free(why);
    }
    return !rpd->failed;
}

bool ht_rpd_open_to_read(struct ht_rpd *rpd, const char *path)
{
    *rpd = (struct ht_rpd){.path = path};

    /* Writable if it may be, since a killed writer leaves a transaction to be rolled back. */
    return connect_to(rpd, SQLITE_OPEN_READWRITE) && execute(rpd, "BEGIN") &&
           check_schema(rpd, false);
}

static sqlite3_stmt *prepare_insert(struct ht_rpd *rpd, enum ht_rpd_table table, size_t rows)
{
    const struct ht_rpd_layout *layout = &ht_rpd_layouts[table];
    sqlite3_str *text = sqlite3_str_new(rpd->sql);
    sqlite3_stmt *statement = NULL;

    /* We roll back whole transactions, so SQLite need keep no journal of each statement. */
    sqlite3_str_appendf(text, "INSERT OR FAIL INTO %s (%s) VALUES", layout->name, layout->columns);
    for (size_t row = 0; row < rows; row++) {
        sqlite3_str_appendall(text, row ? ",(?" : "(?");
        for (const char *comma = layout->columns; (comma = strchr(comma + 1, ','));)
            sqlite3_str_appendall(text, ",?");
        sqlite3_str_appendall(text, ")");
    }
    ht_rpd_check(rpd, sqlite3_prepare_v2(rpd->sql, sqlite3_str_value(text), -1, &statement, NULL));
    sqlite3_free(sqlite3_str_finish(text));
    return statement;
}

/* Ends the transaction that it is called in, so that the file has its header before any rows. */
static bool set_up(struct ht_rpd *rpd)
{
    if (ht_rpd_number(rpd, "SELECT count(*) FROM sqlite_master", 1) == 0)
        execute(rpd, ht_rpd_schema);
    if (!check_schema(rpd, true))
        return false;
    rpd->had_runs = ht_rpd_number(rpd, "SELECT 1 FROM rocpd_api LIMIT 1", 0);
    for (enum ht_rpd_table table = 0; table < HT_RPD_TABLES; table++) {
        struct ht_rpd_batch *batch = &rpd->batches[table];

        batch->one = prepare_insert(rpd, table, 1);
        batch->many = prepare_insert(rpd, table, ROWS_A_STATEMENT);
        batch->width = (size_t)sqlite3_bind_parameter_count(batch->one);
    }
    return execute(rpd, "COMMIT");
}

bool ht_rpd_open_to_append(struct ht_rpd *rpd, const char *path)
{
    struct stat status;

    *rpd = (struct ht_rpd){.path = path};

    /* SQLite would take a file of one byte for an empty database, and write over it. */
    if (stat(path, &status) == 0 && (status.st_size || !S_ISREG(status.st_mode)) &&
        ht_read_file(path, (char[2]){0}, 1) != -EACCES && !ht_rpd_is_sqlite(path))
        return refuse(rpd, "is not an RPD database, and is left as it is");

    /* SQLite would make it readable by all. Its journal takes the mode of the file. */
    int fd = ht_exists(path) ? -1 : ht_open(path, O_WRONLY | O_CREAT);
    if (fd >= 0)
        ht_close(fd);
    if (!connect_to(rpd, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE))
        return false;
    if (sqlite3_db_readonly(rpd->sql, "main"))
        return refuse(rpd, "cannot be written: it is read-only");

    /* If someone else has it locked, it is checked when the first row comes. */
    sqlite3_busy_timeout(rpd->sql, BRIEF_PATIENCE_MS);

    int result = sqlite3_exec(rpd->sql, "BEGIN EXCLUSIVE", NULL, NULL, NULL);
    sqlite3_busy_timeout(rpd->sql, PATIENCE_MS);
    return result == SQLITE_BUSY || (ht_rpd_check(rpd, result) && set_up(rpd));
}

static bool begin(struct ht_rpd *rpd)
{
    if (rpd->failed || !sqlite3_get_autocommit(rpd->sql))
        return !rpd->failed;
    return (rpd->batches[0].one || (execute(rpd, "BEGIN EXCLUSIVE") && set_up(rpd))) &&
           execute(rpd, "BEGIN EXCLUSIVE");
}

int64_t ht_rpd_take_session(struct ht_rpd *rpd)
{
    if (!begin(rpd))
        return 0;

    /* RPD's importers fill a file without counting a session, so the ids in use are asked too. */
    int64_t session = ht_rpd_number(
        rpd,
        "SELECT max(next) FROM (SELECT CAST(value AS integer) AS next FROM rocpd_metadata"
        " WHERE tag = 'session_count' UNION SELECT (max(id) >> 32) + 1 FROM rocpd_api"
        " UNION SELECT (max(id) >> 32) + 1 FROM rocpd_op"
        " UNION SELECT (max(id) >> 32) + 1 FROM rocpd_string"
        " UNION SELECT (max(id) >> 32) + 1 FROM rocpd_ustring)",
        0);
    if (session < 0 || session >= INT32_MAX)
        return refuse(rpd, "has no ids left for another session");

    char *update = ht_format("DELETE FROM rocpd_metadata WHERE tag = 'session_count';"
                             "INSERT INTO rocpd_metadata (tag, value)"
                             " VALUES ('session_count', %" PRId64 ")",
                             session + 1);
    execute(rpd, update);
    free(update);
    return session << 32;
}

static void write_batch(struct ht_rpd *rpd, struct ht_rpd_batch *batch, sqlite3_stmt *statement)
{
    int column = 0, columns = sqlite3_bind_parameter_count(statement);

    HT_EACH (value, batch->values) {
        if (value->text)
            sqlite3_bind_text(statement, ++column, value->text, -1, free);
        else
            sqlite3_bind_int64(statement, ++column, value->number);
        if (column == columns) {
            if (!rpd->failed)
                ht_rpd_check(rpd, sqlite3_step(statement));
            sqlite3_reset(statement);
            column = 0;
        }
    }
    batch->values.count = 0;
}

void ht_rpd_insert(struct ht_rpd *rpd, enum ht_rpd_table table, const struct ht_rpd_value *values)
{
    struct ht_rpd_batch *batch = &rpd->batches[table];

    if (!begin(rpd))
        return;
    for (const struct ht_rpd_value *value = values; value < values + batch->width; value++) {
        char *copy = value->text ? ht_copy_text(value->text, strlen(value->text)) : NULL;

        HT_PUSH(batch->values, (struct ht_rpd_value){value->number, copy});
    }
    if (batch->values.count == ROWS_A_STATEMENT * batch->width)
        write_batch(rpd, batch, batch->many);
}

bool ht_rpd_commit(struct ht_rpd *rpd)
{
    for (enum ht_rpd_table table = 0; table < HT_RPD_TABLES; table++)
        write_batch(rpd, &rpd->batches[table], rpd->batches[table].one);
    if (!sqlite3_get_autocommit(rpd->sql) && !execute(rpd, "COMMIT"))
        sqlite3_exec(rpd->sql, "ROLLBACK", NULL, NULL, NULL);
    return !rpd->failed;
}

void ht_rpd_close(struct ht_rpd *rpd)
{
    for (enum ht_rpd_table table = 0; table < HT_RPD_TABLES; table++) {
        struct ht_rpd_batch *batch = &rpd->batches[table];

        HT_EACH (value, batch->values)
            free((char *)value->text);
        free(batch->values.items);
        sqlite3_finalize(batch->one);
        sqlite3_finalize(batch->many);
    }
    sqlite3_close(rpd->sql);
}
