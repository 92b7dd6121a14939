/*
 * The events for a signal or an exit. Unwinding needs only the addresses of code and of the stack
 * itself, so no other word of the program's is kept. The kernel's map says where code is: the
 * loader's list may be locked, or be what the program has overwritten.
 */
#include "capture/crash.h"

#include "capture/peek.h"
#include "capture/readable.h"
#include "generated/core.h"
#include "generated/ending.h"
#include "session/sys.h"
#include "session/text.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define LOWEST_MAPPING (16 * HT_PAGE)
#define MOST_WORDS 4096
#define MOST_SCANNED ((uintptr_t)32 << 20)

/* Code may touch the stack this far below its pointer, to probe it. */
#define PROBE_REACH ((uintptr_t)64 << 10)

struct mapping {
    uintptr_t start, end;
    bool readable, writable, executable;
    uintptr_t offset, inode;
    uintptr_t header; /* where its file's first page is mapped, or 0 */
    const char *path;
};

static struct survey {
    uintptr_t sp, address;
    uintptr_t stack_start, stack_end;
    enum ht_page page;
    size_t code_count;
    struct code {
        uintptr_t start, end;
        bool used;
    } code[4096];
} survey;

void (*ht_crash_add_frames)(void);

static uint32_t offsets[MOST_WORDS];
static uint64_t words[MOST_WORDS];

/* Steps over the character after it too. */
static uintptr_t read_number(const char **text, unsigned base)
{
    uintptr_t number = 0;

    for (char c; (c = **text) && ++*text && ((c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'));)
        number = number * base + (unsigned)(c <= '9' ? c - '0' : c - 'a' + 10);
    return number;
}

/* A line is "start-end rwxp offset major:minor inode path". `mapping` holds the one before. */
static void parse(const char *line, struct mapping *mapping)
{
    uintptr_t inode = mapping->inode;

    mapping->start = read_number(&line, 16);
    mapping->end = read_number(&line, 16);
    mapping->readable = line[0] == 'r';
    mapping->writable = line[1] == 'w';
    mapping->executable = line[2] == 'x';
    line += sizeof "rwxp";
    mapping->offset = read_number(&line, 16);
    read_number(&line, 16);
    read_number(&line, 16);
    mapping->inode = read_number(&line, 10);
    while (*line == ' ')
        line++;
    mapping->path = line;
    if (mapping->inode != inode || !inode)
        mapping->header = 0;
    if (!mapping->header && !mapping->offset && (mapping->inode || ht_starts_with(line, "[vdso")))
        mapping->header = mapping->start;
}

static bool each_mapping(void (*visit)(const struct mapping *mapping))
{
    char chunk[4096], line[PATH_MAX + 128] = "";
    struct mapping mapping = {0};
    size_t length = 0;
    int fd = ht_open("/proc/thread-self/maps", O_RDONLY);

    if (fd < 0)
        return false;
    for (long size; (size = HT_SYS(read, fd, chunk, sizeof chunk)) > 0;) {
        for (long i = 0; i < size; i++) {
            if (chunk[i] != '\n' && length + 1 < sizeof line) {
                line[length++] = chunk[i];
            } else if (chunk[i] == '\n') {
                line[length] = '\0';
                length = 0;
                parse(line, &mapping);
                visit(&mapping);
            }
        }
    }
    ht_close(fd);
    return true;
}

/* After an overflow the stack pointer lies below the stack. */
static void survey_mapping(const struct mapping *mapping)
{
    if (mapping->executable && survey.code_count < HT_COUNT(survey.code))
        survey.code[survey.code_count++] = (struct code){mapping->start, mapping->end, false};
    if (!survey.stack_end && mapping->writable && mapping->end > survey.sp) {
        survey.stack_start = mapping->start;
        survey.stack_end = mapping->end;
    }
    if (survey.address >= mapping->start && survey.address < mapping->end)
        survey.page = mapping->writable   ? HT_PAGE_WRITABLE
                      : mapping->readable ? HT_PAGE_READ_ONLY
                                          : HT_PAGE_NO_ACCESS;
}

static void take_survey(uintptr_t sp, uintptr_t address)
{
    survey.sp = sp;
    survey.address = address;
    survey.stack_start = survey.stack_end = survey.code_count = 0;
    survey.page = HT_PAGE_UNMAPPED;
    if (!each_mapping(survey_mapping))
        survey.page = HT_PAGE_UNKNOWN;
    if (address < survey.stack_start && address + PROBE_REACH >= sp &&
        survey.stack_start - address < HT_CONTEXT_REACH / 2)
        survey.page = HT_PAGE_STACK_END;
}

static struct code *code_at(uintptr_t address)
{
    size_t low = 0, high = survey.code_count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (address < survey.code[middle].start)
            high = middle;
        else if (address >= survey.code[middle].end)
            low = middle + 1;
        else
            return &survey.code[middle];
    }
    return NULL;
}

static bool is_needed(uint64_t word)
{
    struct code *code = code_at(HT_CODE_ADDRESS(word));

    if (code)
        code->used = true;
    return code || (word >= survey.sp && word < survey.stack_end && word % sizeof word == 0 &&
                    word - survey.sp < HT_CONTEXT_REACH);
}

/* It reads the whole stack, the gaps that a sanitizer leaves between variables too. */
__attribute__((no_sanitize_address)) static uint32_t gather_words(void)
{
    uintptr_t start = HT_MAX(survey.sp, survey.stack_start) & ~(sizeof *words - 1);
    uintptr_t end = HT_MIN(survey.stack_end, start + MOST_SCANNED);
    uint32_t count = 0;

    for (uintptr_t at = start; at && at < end && count < MOST_WORDS; at += sizeof *words) {
        if (at - survey.sp >= HT_CONTEXT_REACH ||
            ((at == start || at % HT_PAGE == 0) && !ht_readable((void *)at, 1)))
            break;
        offsets[count] = (uint32_t)(at - survey.sp);
        words[count] = *(const volatile uint64_t *)at;
        count += words[count] && is_needed(words[count]);
    }
    return count;
}

static bool copy_in(void *to, uintptr_t from, uint32_t size)
{
    return ht_put_value(to, (const void *)from, size) == HT_MARK_WHOLE;
}

struct module {
    uintptr_t start, end, bias;
    uint8_t build_id[32];
    uint32_t id_size;
};

static void find_build_id(struct module *module, const Elf64_Phdr *segment)
{
    uintptr_t at = module->bias + segment->p_vaddr, end = at + HT_MIN(segment->p_memsz, HT_PAGE);
    uintptr_t round = segment->p_align == 8 ? 7 : 3;

    for (Elf64_Nhdr note; at + sizeof note <= end && copy_in(&note, at, sizeof note);) {
        uint32_t size = HT_MIN(note.n_descsz, sizeof module->build_id);

        at = (at + sizeof note + note.n_namesz + round) & ~round;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
            copy_in(module->build_id, at, size))
            module->id_size = size;
        at = (at + note.n_descsz + round) & ~round;
    }
}

static bool read_module(uintptr_t base, struct module *module)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;

    if (!base || !copy_in(&header, base, sizeof header) || header.e_ident[EI_MAG0] != ELFMAG0 ||
        header.e_ident[EI_MAG1] != ELFMAG1)
        return false;
    for (size_t i = 0;
         i < header.e_phnum &&
         copy_in(&segment, base + header.e_phoff + i * sizeof segment, sizeof segment);
         i++) {
        if (segment.p_type == PT_LOAD && !module->start) {
            module->start = base;
            module->bias = base + segment.p_offset - segment.p_vaddr;
        }
        if (segment.p_type == PT_LOAD)
            module->end = module->bias + segment.p_vaddr + segment.p_memsz;
        else if (segment.p_type == PT_NOTE && module->start)
            find_build_id(module, &segment);
    }
    return module->start;
}

static void describe_mapping(const struct mapping *mapping)
{
    const struct code *code = mapping->executable ? code_at(mapping->start) : NULL;
    struct module module = {0};

    if (!code || !code->used)
        return;
    if (!read_module(mapping->header, &module) || module.end <= mapping->start)
        module = (struct module){mapping->start, mapping->end, .bias = mapping->start};
    ht_core_emit_module(module.start, module.end, module.bias,
                        mapping->path[0] ? mapping->path : "[generated code]", module.build_id,
                        module.id_size);
}

static void note_context(const struct ht_registers *registers)
{
    uint64_t values[HT_REGISTER_COUNT];
    uint32_t count = gather_words();

    for (unsigned i = 0; i < HT_REGISTER_COUNT; i++) {
        bool needed = is_needed(registers->value[i]) || i == HT_REGISTER_PC || i == HT_REGISTER_SP;

        values[i] = needed ? registers->value[i] : 0;
    }
    each_mapping(describe_mapping);
    ht_core_emit_context(values, HT_REGISTER_COUNT, offsets, words, count);
}

static void emit(const struct ht_ending *ending, uintptr_t address, enum ht_page page)
{
    const siginfo_t *info = ending->info;
    struct ht_writer *writer = ht_writer() ? ht_self : NULL;

    if (!writer)
        return;

    /* What it would learn from here of where the thread's stack lies is wrong. */
    uintptr_t stack_low = writer->stack_low, stack_size = writer->stack_size;
    if (ending->registers.known)
        note_context(&ending->registers);
    if (ending->registers.known && ht_crash_add_frames)
        ht_crash_add_frames();
    if (info)
        ht_core_emit_signal((uint8_t)info->si_signo, info->si_code, address,
                            info->si_code <= 0 ? info->si_pid : 0, ending->handling, page);
    else if (ending->is_abort)
        ht_ending_emit_abort();
    else
        ht_core_emit_exit((uint8_t)ending->status);
    writer->stack_low = stack_low;
    writer->stack_size = stack_size;
}

void ht_crash_note(const struct ht_ending *ending)
{
    const siginfo_t *info = ending->info;
    bool has_address = info && info->si_code > 0 && info->si_code != SI_KERNEL;
    uintptr_t address = has_address ? (uintptr_t)info->si_addr : 0, size = getauxval(AT_PAGESZ);
    long placeholder = -1;

    if (ending->registers.known)
        take_survey(ending->registers.value[HT_REGISTER_SP], address);

    /*
     * A new writer's memory would likely go just where the program has freed its own. The access
     * would then succeed once a handler returned to it, and a core would show our bytes there.
     */
    if (address >= LOWEST_MAPPING && info->si_signo == SIGSEGV && info->si_code == SEGV_MAPERR)
        placeholder = HT_SYS(mmap, address & ~(size - 1), size, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    emit(ending, address, has_address && ending->registers.known ? survey.page : HT_PAGE_UNKNOWN);
    if (placeholder >= 0)
        HT_SYS(munmap, placeholder, size);
}
