import com.pixelmed.dicom.AttributeList;
import com.pixelmed.dicom.ContentItem;
import com.pixelmed.dicom.SpatialCoordinateAndImageReference;
import com.pixelmed.dicom.StructuredReport;

/** Prints the clusters' outlines that PixelMed's mammography viewer takes from each CAD SR, a line for each file. */
public class ReadShapes {
    public static void main(String[] paths) throws Exception {
        for (String path : paths) {
            AttributeList attributes = new AttributeList();
            attributes.read(path);
            ContentItem root = (ContentItem) new StructuredReport(attributes).getRoot();
            System.out.print("===");
            for (Object each : StructuredReport.findAllContainedSOPInstances(root, root)) {
                var shape = (SpatialCoordinateAndImageReference) each;
                if (shape.getCoordinateCategory() == shape.CoordinateCategoryMammoCalcificationCluster
                        && shape.getRenderingIntent() == shape.RenderingRequired
                        && "POLYLINE".equals(shape.getGraphicType())) {
                    System.out.print(" " + shape.getSOPInstanceUID());
                }
            }
            System.out.println();
        }
    }
}
