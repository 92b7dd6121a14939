/* The stand-in's images: two dimensions, four bytes a pixel, and copied by whole rows. */
#include "driver.h"

static ze_result_t image_create(ze_context_handle_t context, ze_device_handle_t device,
                                const ze_image_desc_t *desc, ze_image_handle_t *handle)
{
    ENTER;
    struct object *image = create(IMAGE, as(CONTEXT, context));

    (void)device;
    require(desc->type == ZE_IMAGE_TYPE_2D && desc->format.layout == ZE_IMAGE_FORMAT_LAYOUT_16_16,
            "the stand-in has one kind of image");
    image->count = desc->height;
    image->size = desc->width * 4;
    image->data = calloc(image->count, image->size);
    *handle = (ze_image_handle_t)image;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t image_destroy(ze_image_handle_t image)
{
    ENTER;
    return destroy(as(IMAGE, image));
}

static char *start_of(ze_image_handle_t handle, const ze_image_region_t *region)
{
    const struct object *image = as(IMAGE, handle);

    return image->data + (region ? region->originY : 0) * image->size;
}

static size_t size_of(ze_image_handle_t handle, const ze_image_region_t *region)
{
    const struct object *image = as(IMAGE, handle);

    require(!region || (size_t)region->width * 4 == image->size, "the stand-in copies whole rows");
    return (region ? region->height : image->count) * image->size;
}

static ze_result_t copy_region(ze_command_list_handle_t list, ze_image_handle_t to,
                               ze_image_handle_t from, const ze_image_region_t *to_region,
                               const ze_image_region_t *region, EVENTS)
{
    return append_copy(list, start_of(to, to_region), start_of(from, region), size_of(from, region),
                       signal, count, waits);
}

static ze_result_t copy_whole(ze_command_list_handle_t list, ze_image_handle_t to,
                              ze_image_handle_t from, EVENTS)
{
    return copy_region(list, to, from, NULL, NULL, signal, count, waits);
}

static ze_result_t copy_out(ze_command_list_handle_t list, void *to, ze_image_handle_t from,
                            const ze_image_region_t *region, EVENTS)
{
    return append_copy(list, to, start_of(from, region), size_of(from, region), signal, count,
                       waits);
}

static ze_result_t copy_in(ze_command_list_handle_t list, ze_image_handle_t to, const void *from,
                           const ze_image_region_t *region, EVENTS)
{
    return append_copy(list, start_of(to, region), from, size_of(to, region), signal, count, waits);
}

void fill_images(ze_dditable_t *core)
{
    core->Image.pfnCreate = image_create;
    core->Image.pfnDestroy = image_destroy;
    core->CommandList.pfnAppendImageCopy = copy_whole;
    core->CommandList.pfnAppendImageCopyRegion = copy_region;
    core->CommandList.pfnAppendImageCopyToMemory = copy_out;
    core->CommandList.pfnAppendImageCopyFromMemory = copy_in;
}
