/* RPD's schema 3. Its users write SQL against these names, so none of them is ours to choose. */
#include "compat/rpd/database.h"

#define ID "id integer NOT NULL PRIMARY KEY AUTOINCREMENT"
#define NUMBER(name) ", " #name " integer NOT NULL"
#define TEXT(name, size) ", " #name " varchar(" #size ") NOT NULL"
#define TO(table) " REFERENCES rocpd_" #table " (id) DEFERRABLE INITIALLY DEFERRED"
#define LINK(name, table) ", " #name " bigint NOT NULL" TO(table)
#define OF_A_CALL "api_ptr_id bigint NOT NULL PRIMARY KEY" TO(api)
#define TABLE(name, columns) "CREATE TABLE rocpd_" #name " (" columns ");"

#define STRIDE(kind) "(SELECT value FROM rocpd_metadata WHERE tag = '" #kind "_stride')"

/* clang-format off */
#define CALLS \
    "start, end, domain.string AS domain, category.string AS category, name.string AS apiName," \
    " args.string AS args FROM rocpd_api call" \
    " JOIN rocpd_string domain ON domain.id = domain_id" \
    " JOIN rocpd_string category ON category.id = category_id" \
    " JOIN rocpd_string name ON name.id = apiName_id" \
    " JOIN rocpd_ustring args ON args.id = args_id;"

#define OPS \
    "sequenceId, start, end, description.string AS description, type.string AS opType" \
    " FROM rocpd_op work JOIN rocpd_string description ON description.id = description_id" \
    " JOIN rocpd_string type ON type.id = opType_id;"

#define TIMED_WORK \
    "work.id, gpuId, queueId, sequenceId, work.start, work.end, work.end - work.start AS duration"
#define CAUSED_WORK " FROM rocpd_api_ops link JOIN rocpd_op work ON work.id = link.op_id"
#define COPIED "stream, size, width, height, kind, dst, src, dstDevice, srcDevice, sync, pinned"
#define CALL_OF(table) \
    " JOIN rocpd_api call ON call.id = " table ".api_ptr_id" \
    " JOIN rocpd_string name ON name.id = call.apiName_id"

const char ht_rpd_schema[] =
    TABLE(metadata, ID TEXT(tag, 4096) TEXT(value, 4096))
    TABLE(string, ID TEXT(string, 4096))
    TABLE(ustring, ID TEXT(string, 4096))
    TABLE(api, ID NUMBER(pid) NUMBER(tid) NUMBER(start) NUMBER(end) LINK(apiName_id, string)
          LINK(category_id, string) LINK(domain_id, string) LINK(args_id, ustring))
    TABLE(op, ID NUMBER(gpuId) NUMBER(queueId) NUMBER(sequenceId) NUMBER(start) NUMBER(end)
          LINK(description_id, string) LINK(opType_id, string))
    TABLE(api_ops, ID LINK(api_id, api) LINK(op_id, op))
    TABLE(kernelapi, OF_A_CALL TEXT(stream, 18) NUMBER(gridX) NUMBER(gridY) NUMBER(gridZ)
          NUMBER(workgroupX) NUMBER(workgroupY) NUMBER(workgroupZ) NUMBER(groupSegmentSize)
          NUMBER(privateSegmentSize) LINK(kernelName_id, string))
    TABLE(copyapi, OF_A_CALL TEXT(stream, 18) NUMBER(size) NUMBER(width) NUMBER(height)
          NUMBER(kind) TEXT(dst, 18) TEXT(src, 18) NUMBER(dstDevice) NUMBER(srcDevice)
          ", sync bool NOT NULL, pinned bool NOT NULL")
    TABLE(monitor, ID TEXT(deviceType, 16) NUMBER(deviceId) TEXT(monitorType, 16) NUMBER(start)
          NUMBER(end) TEXT(value, 255))
    TABLE(counter, ID ", value real NOT NULL" LINK(op_id, op) LINK(name_id, string))
    TABLE(stackframe, ID LINK(api_ptr_id, api) NUMBER(depth) LINK(name_id, string))

    "CREATE INDEX rocpd_string_by_text ON rocpd_string (string);"
    "INSERT INTO rocpd_metadata (tag, value) VALUES"
    " ('gpu_stride', 1000), ('pid_stride', 10000000), ('schema_version', 3);"

    "CREATE VIEW api AS SELECT call.id, pid, tid, " CALLS
    "CREATE VIEW napi AS SELECT call.id, pid / " STRIDE(pid) " AS node,"
    " pid % " STRIDE(pid) " AS pid, tid % " STRIDE(pid) " AS tid, " CALLS

    "CREATE VIEW op AS SELECT work.id, gpuId, queueId, " OPS
    "CREATE VIEW nop AS SELECT work.id, gpuId / " STRIDE(gpu) " AS node,"
    " gpuId % " STRIDE(gpu) " AS gpuId, queueId % " STRIDE(gpu) " AS queueId, " OPS

    "CREATE VIEW busy AS SELECT gpuId, sum(end - start) AS GpuTime, WallTime,"
    " 1.0 * sum(end - start) / WallTime AS Busy"
    " FROM rocpd_op, (SELECT max(end) - min(start) AS WallTime FROM rocpd_op) GROUP BY gpuId;"

    "CREATE VIEW top AS SELECT coalesce(nullif(description, ''), opType) AS Name,"
    " count(*) AS TotalCalls, sum(end - start) / 1000 AS TotalDuration_us,"
    " sum(end - start) / count(*) / 1000.0 AS Ave_us,"
    " 100.0 * sum(end - start) / (SELECT sum(end - start) FROM rocpd_op) AS Percentage"
    " FROM op GROUP BY Name ORDER BY TotalDuration_us DESC;"

    "CREATE VIEW kernel AS SELECT " TIMED_WORK ", stream, gridX, gridY, gridZ, workgroupX,"
    " workgroupY, workgroupZ, groupSegmentSize, privateSegmentSize, name.string AS kernelName"
    CAUSED_WORK " JOIN rocpd_kernelapi launch ON launch.api_ptr_id = link.api_id"
    " JOIN rocpd_string name ON name.id = kernelName_id;"

    "CREATE VIEW copy AS SELECT call.id, pid, tid, start, end, name.string AS apiName, " COPIED
    " FROM rocpd_copyapi transfer" CALL_OF("transfer") ";"

    "CREATE VIEW copyop AS SELECT " TIMED_WORK ", " COPIED ", name.string AS apiName" CAUSED_WORK
    " JOIN rocpd_copyapi transfer ON transfer.api_ptr_id = link.api_id" CALL_OF("transfer") ";"

    "CREATE VIEW stackframe AS SELECT call.id, name.string, depth, place.string"
    " FROM rocpd_stackframe frame" CALL_OF("frame")
    " JOIN rocpd_string place ON place.id = frame.name_id;";
/* clang-format on */

/* By name, since a file that RPD made may order its columns otherwise. */
const struct ht_rpd_layout ht_rpd_layouts[HT_RPD_TABLES] = {
    [HT_RPD_STRING] = {"rocpd_string", "id,string"},
    [HT_RPD_USTRING] = {"rocpd_ustring", "id,string"},
    [HT_RPD_API] = {"rocpd_api", "id,pid,tid,start,end,apiName_id,category_id,domain_id,args_id"},
    [HT_RPD_OP] = {"rocpd_op", "id,gpuId,queueId,sequenceId,start,end,description_id,opType_id"},
    [HT_RPD_API_OPS] = {"rocpd_api_ops", "api_id,op_id"},
    [HT_RPD_KERNELAPI] = {"rocpd_kernelapi",
                          "api_ptr_id,stream,gridX,gridY,gridZ,workgroupX,workgroupY,workgroupZ,"
                          "groupSegmentSize,privateSegmentSize,kernelName_id"},
    [HT_RPD_COPYAPI] = {"rocpd_copyapi", "api_ptr_id,stream,size,width,height,kind,dst,src,"
                                         "dstDevice,srcDevice,sync,pinned"},
    [HT_RPD_MONITOR] = {"rocpd_monitor", "deviceType,deviceId,monitorType,start,end,value"},
    [HT_RPD_METADATA] = {"rocpd_metadata", "tag,value"},
};
