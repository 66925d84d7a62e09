// cudnn-frontend's errata reader as a C function, with stand-ins for the rest of that library.
// The shapes come from a real cuDNN, through the two functions that the caller passes in.
#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <cudnn.h>
#include <cudnn_frontend/thirdparty/nlohmann/json.hpp>

static uint64_t built_with;
static decltype(&cudnnBackendCreateDescriptor) create;
static decltype(&cudnnBackendGetAttribute) get;

#undef CUDNN_VERSION
#define CUDNN_VERSION built_with
#define CUDNN_FRONTEND_UNUSED(x) (void)x
#define CUDNN_FE_LOG(x)
#define CUDNN_FE_LOG_LABEL(x)

namespace cudnn_frontend {
using json = nlohmann::json;
constexpr int MAX_OPGRAPH_OPS = 1;
struct Opaque {
    cudnnBackendDescriptor_t pointer;
    cudnnBackendDescriptor_t get_backend_descriptor() const { return pointer; }
};
using ManagedOpaqueDescriptor = std::shared_ptr<Opaque>;
ManagedOpaqueDescriptor make_shared_backend_pointer(cudnnBackendDescriptorType_t kind) {
    auto made = std::make_shared<Opaque>();
    create(kind, &made->pointer);
    return made;
}
struct OperationGraph {
    ManagedOpaqueDescriptor operation;
    std::array<ManagedOpaqueDescriptor, MAX_OPGRAPH_OPS> getOps() const { return {operation}; }
    unsigned getOpCount() const { return 1; }
};
struct cudnnException : std::runtime_error {
    cudnnException(const char *message, cudnnStatus_t) : std::runtime_error(message) {}
};
std::string to_string(cudnnStatus_t status) { return std::to_string(status); }
const char *get_environment(const char *) { return nullptr; }
namespace detail {
auto &get_attribute = get;
}
}  // namespace cudnn_frontend

#include "cudnn_frontend_Errata.h"

// Without an operation it is called as PyTorch calls it.
extern "C" bool blocks(const char *path, const char *tag, uint64_t version, void *operation,
                       decltype(create) real_create, decltype(get) real_get) {
    using namespace cudnn_frontend;
    built_with = version, create = real_create, get = real_get;
    json rules;
    if (!load_from_config(rules, path)) throw std::runtime_error("no such file");
    auto always = [] { return true; };
    if (!operation) return check_errata(rules, tag, nullptr, always);
    OperationGraph graph{std::make_shared<Opaque>(Opaque{static_cast<cudnnBackendDescriptor_t>(operation)})};
    return check_errata(rules, tag, nullptr, graph, always);
}
