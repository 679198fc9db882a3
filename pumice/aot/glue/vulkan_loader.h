/* Vulkan's loader. It is loaded when a context is opened, so a program needs no SDK to build, and
   starts on a machine with no Vulkan. */

#include <dlfcn.h>
#include <pthread.h>

#define PM_VULKAN_1_2 (1 << 22 | 2 << 12)

static const char *pm_vulkan_error(int32_t code) {
#define PM_SPELL(name) \
  if (code == name) return #name;
  PM_VULKAN_ERRORS(PM_SPELL)
#undef PM_SPELL
  return "an error that has no name";
}

static pm_status pm_vulkan_status(const char *operation, int32_t code) {
  if (code >= 0) return PM_OK;
  const bool is_exhausted =
      code == VK_ERROR_OUT_OF_HOST_MEMORY || code == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
      code == VK_ERROR_MEMORY_MAP_FAILED || code == VK_ERROR_TOO_MANY_OBJECTS;
  return PM_FAIL(is_exhausted ? PM_OUT_OF_MEMORY : PM_DEVICE_ERROR, "%s failed with %s", operation,
                 pm_vulkan_error(code));
}

/* The process has one instance, which lasts until it ends: drivers do not like to be unloaded. */
static pm_vulkan_commands pm_vk;
static VkHandle pm_instance;

#define PM_VK(name, ...) pm_vulkan_status(#name, pm_vk.name(__VA_ARGS__))
#define PM_NO_VULKAN(format, ...)                                                         \
  PM_FAIL(PM_NO_DEVICE,                                                                   \
          "Vulkan is not available: " format ". It needs the Vulkan loader and a driver " \
          "for Vulkan 1.2.",                                                              \
          __VA_ARGS__)

/* Of a device, or with 0 of the loader. */
static bool pm_has_extension(VkHandle adapter, const char *name) {
  uint32_t count = 0;
  VkExtensionProperties *all = NULL;
  for (int pass = 0; pass < 2; pass++) { /* The first asks how many there are. */
    if (pass && !(all = calloc(count + 1, sizeof *all))) return false;
    adapter ? pm_vk.vkEnumerateDeviceExtensionProperties(adapter, NULL, &count, all)
            : pm_vk.vkEnumerateInstanceExtensionProperties(NULL, &count, all);
  }
  while (count && strcmp(all[count - 1].extensionName, name)) count--;
  free(all);
  return count;
}

/* The Vulkan SDK's if one is chosen, else the system's. */
static void *pm_open_loader(void) {
  const char *sdk = secure_getenv("VULKAN_SDK");
  char path[4096];
  snprintf(path, sizeof path, "%s/lib/libvulkan.so.1", sdk ? sdk : "");
  void *library = sdk && *sdk ? dlopen(path, RTLD_NOW) : NULL;
  return library ? library : dlopen("libvulkan.so.1", RTLD_NOW);
}

static pm_status pm_create_instance(void) {
  void *library = pm_open_loader();
  if (!library) return PM_NO_VULKAN("no loader was found (%s)", dlerror());
#define PM_LOAD(name)                                      \
  if (!(*(void **)&pm_vk.name = dlsym(library, #name))) {  \
    return PM_NO_VULKAN("the loader has no %s", #name);    \
  }
  PM_VULKAN_COMMANDS(PM_LOAD)
#undef PM_LOAD
  /* Without this, the loader hides the drivers that stand on another API. */
  const char *portability = "VK_KHR_portability_enumeration";
  const bool has_it = pm_has_extension(0, portability);
  const VkInstanceCreateInfo description = PM_NEW(
      VkInstanceCreateInfo, .flags = has_it ? VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR : 0,
      .pApplicationInfo =
          &PM_NEW(VkApplicationInfo, .pEngineName = "Pumice", .apiVersion = PM_VULKAN_1_2),
      .enabledExtensionCount = has_it, .ppEnabledExtensionNames = &portability);
  VkHandle made;
  const int32_t code = pm_vk.vkCreateInstance(&description, NULL, &made);
  if (code == VK_ERROR_INCOMPATIBLE_DRIVER) return PM_NO_VULKAN("%s", "the loader found no driver");
  if (code < 0) return PM_NO_VULKAN("vkCreateInstance failed with %s", pm_vulkan_error(code));
  pm_instance = made;
  return PM_OK;
}

static pm_status pm_vulkan_start(void) {
  static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&starting);
  const pm_status status = pm_instance ? PM_OK : pm_create_instance();
  pthread_mutex_unlock(&starting);
  return status;
}
