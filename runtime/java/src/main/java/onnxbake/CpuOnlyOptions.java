package onnxbake;

import ai.onnxruntime.OrtEpDevice;
import ai.onnxruntime.OrtProvider;
import ai.onnxruntime.OrtSession.SessionOptions;
import ai.onnxruntime.providers.CoreMLFlags;
import ai.onnxruntime.providers.NNAPIFlags;
import ai.onnxruntime.providers.OrtCUDAProviderOptions;
import ai.onnxruntime.providers.OrtTensorRTProviderOptions;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;

/**
 * Session options that refuse every execution provider but the CPU's, the only one on which the
 * graph's checks hold. ONNX Runtime's Java binding cannot tell which providers options or a session
 * have, so a provider has to be caught as it is added.
 */
final class CpuOnlyOptions extends SessionOptions {
  private static final String CAUSE = "a bundle's checks of its inputs hold only on the CPU";

  /** Options that a caller has made are safe only if the runtime has no other provider to add. */
  static void checkNoneCanBeAdded(EnumSet<OrtProvider> available) {
    EnumSet<OrtProvider> others = available.clone();
    others.remove(OrtProvider.CPU);
    others.remove(OrtProvider.AZURE); // It has no kernels, so the CPU still runs every node.
    if (!others.isEmpty()) {
      String problem = "SessionOptions do not tell whether they use the execution providers ";
      String cure = "set your options in OpenOptions.withSessionOptions instead";
      throw new InputException(problem + others + ", and " + CAUSE + ": " + cure);
    }
  }

  @Override
  public void addCUDA() {
    throw refusal("CUDA");
  }

  @Override
  public void addCUDA(int device) {
    throw refusal("CUDA");
  }

  @Override
  public void addCUDA(OrtCUDAProviderOptions options) {
    throw refusal("CUDA");
  }

  @Override
  public void addROCM() {
    throw refusal("ROCm");
  }

  @Override
  public void addROCM(int device) {
    throw refusal("ROCm");
  }

  @Override
  public void addDnnl(boolean useArena) {
    throw refusal("DNNL");
  }

  @Override
  public void addOpenVINO(String device) {
    throw refusal("OpenVINO");
  }

  @Override
  public void addTensorrt(int device) {
    throw refusal("TensorRT");
  }

  @Override
  public void addTensorrt(OrtTensorRTProviderOptions options) {
    throw refusal("TensorRT");
  }

  @Override
  public void addNnapi() {
    throw refusal("NNAPI");
  }

  @Override
  public void addNnapi(EnumSet<NNAPIFlags> flags) {
    throw refusal("NNAPI");
  }

  @Override
  public void addTvm(String settings) {
    throw refusal("TVM");
  }

  @Override
  public void addDirectML(int device) {
    throw refusal("DirectML");
  }

  @Override
  public void addACL(boolean useFastMath) {
    throw refusal("ACL");
  }

  @Override
  public void addCoreML() {
    throw refusal("CoreML");
  }

  @Override
  public void addCoreML(EnumSet<CoreMLFlags> flags) {
    throw refusal("CoreML");
  }

  @Override
  public void addCoreML(Map<String, String> options) {
    throw refusal("CoreML");
  }

  @Override
  public void addXnnpack(Map<String, String> options) {
    throw refusal("XNNPACK");
  }

  @Override
  public void addQnn(Map<String, String> options) {
    throw refusal("QNN");
  }

  @Override
  public void addWebGPU(Map<String, String> options) {
    throw refusal("WebGPU");
  }

  /** ONNX Runtime 1.23 has this method, and later versions do not. */
  public void addArmNN(boolean useArena) {
    throw refusal("ArmNN");
  }

  /** A session has the CPU provider anyway, so there is no need to add that. */
  @Override
  public void addExecutionProvider(List<OrtEpDevice> devices, Map<String, String> options) {
    for (OrtEpDevice device : devices) {
      if (!device.getEpName().equals(OrtProvider.CPU.getName())) {
        throw refusal(device.getEpName());
      }
    }
  }

  private static InputException refusal(String provider) {
    return new InputException(
        "the execution provider " + provider + " is refused, as " + CAUSE + ": leave it out");
  }
}
